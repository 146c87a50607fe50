"""Building the FMU of tank_fmu.c."""

import subprocess
import zipfile
from pathlib import Path

import fmpy
from fmpy.fmi2 import FMU2Slave

# Its name, its type in FMI 2 and in FMI 3, its causality and its start.
VARIABLES = [
    ("tank.level", "Real", "Float64", "output", 0.25),
    ("tank.area", "Real", "Float64", "parameter", 2),
    ("valve", "Real", "Float64", "input", 0),
    ("pumps", "Integer", "Int32", "input", 0),
    ("drain", "Boolean", "Boolean", "input", "false"),
    ("countdown", "Integer", "Int16", "output", None),
    ("is_high", "Boolean", "Boolean", "output", None),
    ("fault", "Integer", "Int32", "parameter", 0),
    ("T", "Real", "Float32", "output", 20.5),
]


def description(version, is_single, kind):
    lines = []
    for number, (name, of_2, of_3, causality, start) in enumerate(VARIABLES):
        about = f'name="{name}" valueReference="{number}" causality="{causality}"'
        about += ' variability="fixed"' if causality == "parameter" else ' variability="discrete"' * (of_2 != "Real")
        about += ' initial="exact"' * (causality == "output" and start is not None)
        value = "" if start is None else f'start="{start}"'
        lines.append(
            f"<ScalarVariable {about}><{of_2} {value}/></ScalarVariable>"
            if version == 2
            else f"<{of_3} {about} {value}/>"
        )
    token = "guid" if version == 2 else "instantiationToken"
    return f"""<fmiModelDescription fmiVersion="{version}.0" modelName="Tank" {token}="1">
        <{kind} modelIdentifier="Tank" canBeInstantiatedOnlyOncePerProcess="{str(is_single).lower()}"/>
        <ModelVariables>{"".join(lines)}</ModelVariables><ModelStructure/></fmiModelDescription>"""


def build_fmu(file, version, is_single=False, kind="CoSimulation", platform=None):
    library, source = Path(file).with_suffix(".so"), Path(__file__).with_name("tank_fmu.c")
    flags = [f"-DVERSION={version}", *["-DSINGLE"] * is_single]
    # FMPy's own loop, in the benchmarks, wants all of the standard's functions to exist.
    unused = "".join(f"__attribute__((weak)) int {x}() {{ return 3; }}" for x in dir(FMU2Slave) if x[:4] == "fmi2")
    command = ["gcc", "-O2", "-shared", "-fPIC", *flags, source, "-xc", "-", "-o", library]
    subprocess.run(command, input=unused, text=True, check=True)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("modelDescription.xml", description(version, is_single, kind))
        archive.write(
            library, f"binaries/{platform or (fmpy.platform if version == 2 else fmpy.platform_tuple)}/Tank.so"
        )
