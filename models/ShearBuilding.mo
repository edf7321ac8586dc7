model ShearBuilding "Linear shear frame on moving ground, with force devices across chosen storeys"
  parameter Integer n(min=1) = 6 "Number of storeys";
  parameter Integer devices(min=1) = 2 "Number of device groups, each with one force input";
  parameter Integer storey[devices] = 1:devices "Storey that each group braces; 1 is the lowest";
  parameter Real count[devices](each unit="1", each min=0) = fill(2, devices)
    "Number of equal devices in each group";
  parameter Real mass(unit="kg", min=0) = 22.7 "Mass of a floor, unless m is given";
  parameter Real stiffness(unit="N/m", min=0) = 29700 "Stiffness of a storey, unless k is given";
  parameter Real m[n](each unit="kg", each min=0) = fill(mass, n) "Mass of each floor";
  parameter Real k[n](each unit="N/m", each min=0) = fill(stiffness, n) "Stiffness of each storey";
  parameter Real c[n](each unit="N.s/m", each min=0) = zeros(n) "Viscous damping of each storey";
  parameter Real zeta(unit="1", min=0) = 0.005 "Damping ratio of every mode, beside that from c";
  input Real ag(unit="m/s2", start=0) "Acceleration of the ground";
  input Real u[devices](each unit="N", each start=0)
    "Force of one device of each group: it pushes the floor above forward, and that below back";
  output Real x[n](each unit="m", each nominal=0.01, each start=0, each fixed=true)
    "Displacement of each floor, relative to the ground";
  output Real v[n](each unit="m/s", each nominal=0.1, each start=0, each fixed=true)
    "Velocity of each floor, relative to the ground";
  output Real a[n](each unit="m/s2") "Absolute acceleration of each floor";
  output Real drift[n](each unit="m") "Displacement of each floor, relative to that below";
  output Real drift_rate[n](each unit="m/s") "Velocity of each floor, relative to that below";
protected
  function modalDamping "M Phi diag(2 omega) Phi' M: the damping matrix of a ratio of 1 in every mode"
    input Integer n;
    input Real m[n];
    input Real k[n];
    output Real C[n, n];
  protected
    Real S[n, n];
    Real Y[n, n];
    Real Z[n, n];
    Real T[n, n];
    Real size;
  algorithm
    S := zeros(n, n);
    for i in 1:n loop
      S[i, i] := k[i]/m[i];
    end for;
    for i in 2:n loop
      S[i - 1, i - 1] := S[i - 1, i - 1] + k[i]/m[i - 1];
      S[i, i - 1] := -k[i]/sqrt(m[i]*m[i - 1]);
      S[i - 1, i] := S[i, i - 1];
    end for;
    size := 2*max(S);
    Y := S/size;
    Z := identity(n);
    for iteration in 1:24 loop
      T := 1.5*identity(n) - 0.5*Z*Y;
      Y := Y*T;
      Z := T*Z;
    end for;
    for i in 1:n loop
      for j in 1:n loop
        C[i, j] := 2*sqrt(size*m[i]*m[j])*Y[i, j];
      end for;
    end for;
  end modalDamping;
  parameter Real C[n, n](each unit="N.s/m") = modalDamping(n, m, k) "Modal damping of a ratio of 1";
  Real shear[n + 1](each unit="N") "Force with which each storey holds back the floor above";
equation
  drift[1] = x[1];
  drift_rate[1] = v[1];
  for i in 2:n loop
    drift[i] = x[i] - x[i - 1];
    drift_rate[i] = v[i] - v[i - 1];
  end for;
  shear[n + 1] = 0;
  for i in 1:n loop
    shear[i] = k[i]*drift[i] + c[i]*drift_rate[i]
      - sum((if storey[j] == i then count[j] else 0)*u[j] for j in 1:devices);
    a[i] = (shear[i + 1] - shear[i] - zeta*(C[i, :]*v))/m[i];
    der(x[i]) = v[i];
    der(v[i]) = a[i] - ag;
  end for;
  annotation (experiment(StopTime=20, Interval=0.01, Tolerance=1e-6));
end ShearBuilding;
