model Pendulum "Rod on a pivot, whose motor is too weak to lift it without swinging"
  parameter Real m(unit="kg", min=0) = 1 "Mass of the rod";
  parameter Real l(unit="m", min=0) = 1 "Length of the rod";
  parameter Real g(unit="m/s2") = 9.81 "Acceleration of gravity";
  parameter Real d(unit="N.m.s/rad", min=0) = 0.02 "Viscous friction in the pivot";
  parameter Real phi_start(unit="rad") = 0 "First angle";
  parameter Real w_start(unit="rad/s") = 0 "First angular velocity";
  input Real tau(unit="N.m", min=-2, max=2, start=0) "Torque of the motor";
  output Real phi(unit="rad", start=phi_start, fixed=true) "Angle from hanging straight down";
  output Real w(unit="rad/s", start=w_start, fixed=true) "Angular velocity";
  output Real x(unit="m") "Position of the tip, to the side of the pivot";
  output Real y(unit="m") "Position of the tip, above the pivot";
equation
  der(phi) = w;
  m*l^2/3*der(w) = tau - d*w - m*g*l/2*sin(phi);
  x = l*sin(phi);
  y = -l*cos(phi);
  annotation (experiment(StopTime=10, Interval=0.05, Tolerance=1e-6));
end Pendulum;
