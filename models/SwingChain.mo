model SwingChain "Undamped chain of machines, fed at the first and loaded at the last"
  parameter Integer n(min=2) = 10 "Number of machines";
  parameter Real J(unit="s2", min=0) = 1 "Inertia of each machine, in per-unit power";
  parameter Real E(unit="1") = 1 "Voltage of each machine, per unit";
  parameter Real B(unit="1") = 1 "Susceptance of each line, per unit";
  input Real u(unit="1", start=0) "Power of the source beyond the load, per unit";
  input Real P_load(unit="1", start=0) "Power drawn from the last machine, per unit";
  output Real theta[n](each unit="rad", each start=0, each fixed=true) "Angle of each machine";
  output Real omega[n](each unit="rad/s", each start=0, each fixed=true)
    "Frequency of each machine, less the nominal one";
  Real F[n - 1](each unit="1") "Power on the line from each machine to the next, per unit";
equation
  for i in 1:n - 1 loop
    F[i] = E*E*B*sin(theta[i] - theta[i + 1]);
  end for;
  der(theta) = omega;
  J*der(omega[1]) = P_load + u - F[1];
  for i in 2:n - 1 loop
    J*der(omega[i]) = F[i - 1] - F[i];
  end for;
  J*der(omega[n]) = F[n - 1] - P_load;
  annotation (experiment(StopTime=100, Interval=0.1, Tolerance=1e-6));
end SwingChain;
