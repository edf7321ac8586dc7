model Room "A room with a radiator, losing heat to the outside"
  parameter Real C(unit="J/K") = 2e5 "Heat capacity of the room";
  parameter Real G(unit="W/K") = 80 "Conductance to the outside";
  parameter Real tau(unit="s") = 120 "Lag of the radiator";
  parameter Real T_outside(unit="degC") = 5 "Temperature outside";
  input Real power(unit="W", start=0) "Power into the radiator";
  output Real T(unit="degC", start=15, fixed=true) "Temperature of the room";
  Real heat(unit="W", start=0, fixed=true) "Heat from the radiator";
equation
  tau*der(heat) = power - heat;
  C*der(T) = heat - G*(T - T_outside);
end Room;
