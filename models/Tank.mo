model Tank "Open tank with a feed, a draw-off and a drain in its floor"
  parameter Real area(unit="m2", min=0) = 1 "Cross-section";
  parameter Real drain(unit="m3/s", min=0) = 0.1 "Flow through the drain at a level of 1 m";
  parameter Real level_start(unit="m", min=0) = 1 "Level at the start";
  input Real inflow(unit="m3/s", start=0) "Flow fed into the tank";
  input Real outflow(unit="m3/s", start=0) "Flow drawn off, which stops when the tank is empty";
  output Real level(unit="m", start=level_start, fixed=true) "Height of the liquid";
protected
  constant Real metre(unit="m") = 1 "Level at which the drain is rated";
  constant Real shallow(unit="m") = 1e-3 "Level below which the flows out fade smoothly to zero";
equation
  area*der(level) = inflow - outflow*tanh(level/shallow)
    - drain*level/sqrt(metre*sqrt(level^2 + shallow^2)) "Volume balance, with Torricelli's law";
  annotation (experiment(StopTime=20, Interval=0.01, Tolerance=1e-6));
end Tank;
