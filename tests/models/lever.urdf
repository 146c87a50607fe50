<robot name="lever">
  <link name="base"/>
  <link name="bar">
    <inertial><origin xyz="0.2 0 0"/><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <link name="tool">
    <collision><geometry><mesh filename="package://lever/parts/stone.obj"/></geometry></collision>
  </link>
  <joint name="pivot" type="revolute">
    <parent link="base"/><child link="bar"/><axis xyz="0 1 0"/><limit lower="-1" upper="1" effort="7" velocity="9"/>
  </joint>
  <joint name="mount" type="fixed"><parent link="bar"/><child link="tool"/><origin xyz="0.4 0 0"/></joint>
</robot>
