model Furnace "Steel plate under a radiant heater, per square metre. Its thin layers make it stiff"
  parameter Integer n = 20 "Layers of the plate";
  parameter Real thickness(unit="m") = 0.05 "Of the plate";
  parameter Real conductivity(unit="W/(m.K)") = 30 "Of the steel";
  parameter Real capacity(unit="J/(m3.K)") = 4.7e6 "Heat capacity of the steel";
  parameter Real C_heater(unit="J/(m2.K)") = 5e3 "Heat capacity of the heater";
  parameter Real emissivity(unit="1") = 0.8 "Of both faces";
  parameter Real T_room(unit="K") = 300 "What the back radiates to";
  parameter Real T_start(unit="K") = 700 "Of the plate and the heater";
  input Real power(unit="W/m2", min=0, max=1.5e5, nominal=1e5, start=0) "Fed to the heater";
  output Real T_front(unit="K", nominal=1000) "Of the layer that faces the heater";
  output Real T_back(unit="K", nominal=1000) "Of the layer that faces the room";
  Real T_heater(unit="K", nominal=1000, start=T_start, fixed=true) "Of the heater";
  Real T[n](each unit="K", each nominal=1000, each start=T_start, each fixed=true) "Of the layers";
protected
  constant Real sigma(unit="W/(m2.K4)") = 5.670374e-8 "Stefan-Boltzmann constant";
  Real q[n + 1](each unit="W/m2") "Heat flow into each layer, and out of the last";
equation
  C_heater*der(T_heater) = power - q[1];
  q[1] = emissivity*sigma*(T_heater^4 - T[1]^4);
  for i in 2:n loop
    q[i] = conductivity*n/thickness*(T[i - 1] - T[i]);
  end for;
  q[n + 1] = emissivity*sigma*(T[n]^4 - T_room^4);
  for i in 1:n loop
    capacity*thickness/n*der(T[i]) = q[i] - q[i + 1];
  end for;
  T_front = T[1];
  T_back = T[n];
  annotation (experiment(StopTime=7200, Interval=30, Tolerance=1e-6));
end Furnace;
