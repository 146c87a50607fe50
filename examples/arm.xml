<mujoco model="arm">
  <option timestep="0.01" gravity="0 0 0" integrator="implicitfast"/>
  <default>
    <joint axis="0 0 1" damping="1" armature="0.05"/>
    <geom type="capsule" size="0.02" contype="0" rgba="0 0.45 0.7 1"/>
    <motor ctrlrange="-2 2"/>
  </default>
  <worldbody>
    <light pos="0 0 2"/>
    <camera name="track" pos="0 0 1.5"/>
    <body name="goal" mocap="true"><geom type="sphere" size="0.03" rgba="0.85 0.35 0 1"/></body>
    <body name="upper">
      <joint name="shoulder"/><geom fromto="0 0 0 0.25 0 0"/>
      <body name="lower" pos="0.25 0 0">
        <joint name="elbow"/><geom fromto="0 0 0 0.25 0 0"/><site name="tip" pos="0.25 0 0"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="shoulder"/><motor joint="elbow"/></actuator>
</mujoco>
