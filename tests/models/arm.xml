<mujoco>
  <compiler meshdir="parts"/>
  <option timestep="0.005"/>
  <asset><mesh name="stone" file="stone.obj"/></asset>
  <worldbody>
    <light pos="0 0 3"/>
    <geom type="plane" size="2 2 1"/>
    <body pos="1 0 0.01"><freejoint/><geom type="mesh" mesh="stone"/></body>
    <body pos="0 0 1">
      <joint name="shoulder" axis="0 1 0" damping="0.5"/><geom type="capsule" size="0.02" fromto="0 0 0 0.3 0 0"/>
      <body pos="0.3 0 0">
        <joint name="elbow" axis="0 1 0" damping="0.5"/><geom type="capsule" size="0.02" fromto="0 0 0 0.3 0 0"/>
        <site name="tip" pos="0.3 0 0"/>
      </body>
    </body>
  </worldbody>
  <include file="parts/drives.xml"/>
</mujoco>
