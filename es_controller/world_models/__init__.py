"""World models (Ha and Schmidhuber 2018): collecting data, fitting, inference, dreams and files.

General code knows this package only through the offers below.
"""

OFFERS = {
    "settings": f"{__name__}.settings:WorldModelSettings",
    "model family": f"{__name__}.family:WorldModelFamily",
    "onnx features": f"{__name__}.onnx_graph:LatentGraph",
    "importer": f"{__name__}.keras.importer:WorldModelsImporter",
}
