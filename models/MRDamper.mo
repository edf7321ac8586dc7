model MRDamper "Magnetorheological damper: the modified Bouc-Wen model of Spencer et al. (1997)"
  parameter Real c0a(unit="N.s/m") = 2100 "Viscous damping at large velocities, at 0 V";
  parameter Real c0b(unit="N.s/(m.V)") = 350 "Its growth with the voltage";
  parameter Real c1a(unit="N.s/m") = 28300 "Damping of the dashpot in series, at 0 V";
  parameter Real c1b(unit="N.s/(m.V)") = 295 "Its growth with the voltage";
  parameter Real alpha_a(unit="N/m") = 14000 "Stiffness of the hysteresis, at 0 V";
  parameter Real alpha_b(unit="N/(m.V)") = 69500 "Its growth with the voltage";
  parameter Real k0(unit="N/m") = 4690 "Stiffness at large velocities";
  parameter Real k1(unit="N/m") = 500 "Stiffness of the accumulator";
  parameter Real x0(unit="m") = 0 "Stroke at which the accumulator gives no force";
  parameter Real gamma(unit="1/m2") = 3.63e6 "Shape of the hysteresis, for n = 2";
  parameter Real beta(unit="1/m2") = 3.63e6 "Shape of the hysteresis, for n = 2";
  parameter Real A(unit="1") = 301 "Slope of the hysteresis at its origin";
  parameter Real n(unit="1", min=1) = 2 "Sharpness of yielding";
  parameter Real eta(unit="1/s", min=0) = 190 "Rate at which the fluid follows the voltage";
  input Real stroke(unit="m", start=0) "Displacement of the piston";
  input Real velocity(unit="m/s", start=0) "Velocity of the piston";
  input Real voltage(unit="V", min=0, max=2.25, start=0) "Command to the current driver";
  output Real force(unit="N", nominal=1000) "Force that resists the stroke";
  Real y(unit="m", nominal=1e-3, start=0, fixed=true) "Stroke of the dashpot in series";
  Real w(unit="m", nominal=1e-3, start=0, fixed=true) "Hysteretic displacement";
  Real e(unit="V", start=0, fixed=true) "Voltage that the fluid has reached";
protected
  Real c0(unit="N.s/m") = c0a + c0b*e "Viscous damping at large velocities";
  Real c1(unit="N.s/m") = c1a + c1b*e "Damping of the dashpot in series";
  Real creep(unit="m/s") "Velocity of the dashpot in series";
  Real slip(unit="m/s") = velocity - creep "Velocity across the hysteresis";
equation
  creep = ((alpha_a + alpha_b*e)*w + c0*velocity + k0*(stroke - y))/(c0 + c1);
  force = c1*creep + k1*(stroke - x0);
  der(y) = creep;
  der(w) = A*slip - abs(w)^(n - 1)*(gamma*abs(slip)*w + beta*slip*abs(w));
  der(e) = eta*(voltage - e);
  annotation (experiment(StopTime=2, Interval=1e-4, Tolerance=1e-6));
end MRDamper;
