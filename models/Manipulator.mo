model Manipulator "Two-link PowerCube arm in a vertical plane, after Nicodemus et al. (2022)"
  parameter Real alpha_start(unit="rad") = 0 "Angle of the first link at the start";
  parameter Real beta_start(unit="rad") = 0 "Angle of the second link at the start";
  parameter Real g(unit="m/s2") = 9.80665 "Gravity";
  parameter Real J11(unit="kg.m2") = 2.3212965868565 "Inertia at the shoulder, elbow square";
  parameter Real J12(unit="kg.m2") = 0.6693697768565 "Coupling inertia, elbow square";
  parameter Real J22(unit="kg.m2") = 2.0261489768565 "Inertia at the elbow";
  parameter Real h(unit="kg.m2") = 0.3107549862 "Inertia that varies with the elbow's angle";
  parameter Real moment1(unit="kg.m") = 1.626138 "Static moment along the first link";
  parameter Real moment2(unit="kg.m") = 1.72641659 "Static moment along the second link";
  parameter Real k(unit="N.m/A") = 161 "Torque constant of each geared motor";
  parameter Real d1(unit="N.m.s/rad") = 76.556 "Viscous friction at the shoulder";
  parameter Real d2(unit="N.m.s/rad") = 56.231 "Viscous friction at the elbow";
  input Real u1(unit="A", min=-0.5, max=0.5, nominal=0.5, start=0) "Current of the shoulder motor";
  input Real u2(unit="A", min=-0.5, max=0.5, nominal=0.5, start=0) "Current of the elbow motor";
  output Real alpha(unit="rad", start=alpha_start, fixed=true) "First link's angle from upright";
  output Real beta(unit="rad", start=beta_start, fixed=true) "Second link's angle from the first";
  output Real alpha_dot(unit="rad/s", start=0, fixed=true) "Rate of alpha";
  output Real beta_dot(unit="rad/s", start=0, fixed=true) "Rate of beta";
protected
  Real M[2,2](each unit="kg.m2") "Mass matrix";
  Real coriolis[2](each unit="N.m") "Coriolis and centrifugal torques";
  Real gravity[2](each unit="N.m") "Torques of the links' weight";
  Real friction[2](each unit="N.m") "Friction torques, as identified on the arm";
equation
  M = [J11 + 2*h*cos(beta), J12 + h*cos(beta); J12 + h*cos(beta), J22];
  coriolis = h*sin(beta)*{2*alpha_dot*beta_dot + beta_dot^2, -alpha_dot^2};
  gravity = g*{moment1*sin(alpha) + moment2*sin(alpha + beta), moment2*sin(alpha + beta)};
  friction[1] = d1*alpha_dot + 3.924*tanh(5*alpha_dot) + 10.838*tanh(10*alpha_dot)
    + 2.236*tanh(20*alpha_dot);
  friction[2] = d2*beta_dot + 0.368*tanh(5*beta_dot) + 0.368*tanh(10*beta_dot)
    + 8.342*tanh(100*beta_dot) + 0.492*sign(beta_dot);
  der(alpha) = alpha_dot;
  der(beta) = beta_dot;
  M*{der(alpha_dot), der(beta_dot)} = k*{u1, u2} + coriolis + gravity - friction "Torque balance";
  annotation (experiment(StopTime=4, Interval=0.02, Tolerance=1e-6));
end Manipulator;
