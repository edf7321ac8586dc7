model Pier "A mass on a column whose restoring force comes from outside, on moving ground"
  parameter Real m(unit="kg", min=0) = 3e5 "Mass";
  parameter Real c(unit="N.s/m", min=0) = 1e5 "Viscous damping";
  input Real ag(unit="m/s2", start=0) "Acceleration of the ground";
  input Real force(unit="N", start=0) "Force with which the column resists";
  output Real u(unit="m", nominal=0.01, start=0, fixed=true) "Displacement, relative to the ground";
  output Real v(unit="m/s", nominal=0.1, start=0, fixed=true) "Velocity, relative to the ground";
  output Real supplied(unit="J", start=0, fixed=true) "Work done by the ground motion";
  output Real passed(unit="J", start=0, fixed=true) "Work that the mass has done on the column";
equation
  der(u) = v;
  m*der(v) = -m*ag - c*v - force;
  der(supplied) = -m*ag*v;
  der(passed) = force*v;
end Pier;
