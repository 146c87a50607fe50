<mujoco>
  <actuator><motor joint="shoulder" ctrlrange="-4 4"/><motor joint="elbow" ctrlrange="-1 2"/></actuator>
  <sensor><gyro site="tip"/><accelerometer name="felt" site="tip"/></sensor>
</mujoco>
