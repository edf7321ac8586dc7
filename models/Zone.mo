model Zone "A room as one heat capacity, between outdoors and the rest of its building"
  parameter Real C(unit="J/K", min=0) = 3e7 "Heat capacity";
  parameter Real H_out(unit="W/K", min=0) = 200 "Conductance to outdoors";
  parameter Real H_building(unit="W/K", min=0) = 1500 "Conductance to the rest of the building";
  parameter Real H_air(unit="W/K", min=0) = 1600 "Heat capacity flow of the air, damper open";
  parameter Real T_building(unit="degC") = 23 "Temperature of the rest of the building";
  parameter Real Q_radiator(unit="W", min=0) = 2700 "Heat of the radiators, valve open";
  parameter Real Q_person(unit="W", min=0) = 100 "Heat of one occupant";
  parameter Real A_sun(unit="m2", min=0) = 2 "Area through which the sun heats the room";
  parameter Real T_start(unit="degC") = 21 "Temperature at the start";
  input Real T_out(unit="degC", start=10) "Outdoor temperature";
  input Real T_supply(unit="degC", start=20) "Temperature of the supply air";
  input Real damper(unit="1", start=0) "Opening of the damper, 0 to 1";
  input Real valve(unit="1", start=0) "Opening of the radiator valve, 0 to 1";
  input Real solar(unit="W/m2", start=0) "Solar radiation";
  input Real occupants(unit="1", start=0) "Number of people";
  output Real T(unit="degC", nominal=20, start=T_start, fixed=true) "Room temperature";
equation
  C*der(T) = H_out*(T_out - T) + H_building*(T_building - T) + H_air*damper*(T_supply - T)
    + Q_radiator*valve + A_sun*solar + Q_person*occupants "Energy balance";
  annotation (experiment(StopTime=86400, Interval=600, Tolerance=1e-6));
end Zone;
