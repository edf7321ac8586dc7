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
    constant Integer points = 24 "With these, the ratios of 20 storeys are right to 1e-7";
    Real above[n] "Stiffness of the storey above";
    Real diagonal[n] "That of K + t^2 M";
    Real up[n] "Its pivots from the ground";
    Real down[n] "Its pivots from the roof";
    Real flexibility;
    Real slowest "Bound on 1/omega^2, by Dunkerley";
    Real fastest "Bound on omega^2";
    Real middle;
    Real square "t^2";
    Real weight;
    Real inverse "An element of t^2 inv(K + t^2 M), times the weight";
  algorithm
    // C = 4/pi times the integral of M - t^2 M inv(K + t^2 M) M over t > 0, which needs no
    // eigenvectors. It is summed at even steps of an angle, with t = middle tan(angle).
    above := zeros(n);
    for i in 2:n loop
      above[i - 1] := k[i];
    end for;
    flexibility := 0;
    slowest := 0;
    fastest := 0;
    for i in 1:n loop
      flexibility := flexibility + 1/k[i];
      slowest := slowest + m[i]*flexibility;
      fastest := max(fastest, 2*(k[i] + above[i])/m[i]);
    end for;
    middle := (fastest/slowest)^0.25;
    C := zeros(n, n);
    for point in 1:points loop
      square := (middle*tan((point - 0.5)*asin(1)/points))^2;
      weight := 2*(middle + square/middle)/points;
      diagonal := k + above + square*m;
      up := diagonal;
      down := diagonal;
      for i in 2:n loop
        up[i] := diagonal[i] - k[i]^2/up[i - 1];
        down[n + 1 - i] := diagonal[n + 1 - i] - above[n + 1 - i]^2/down[n + 2 - i];
      end for;
      for i in 1:n loop
        inverse := weight*square/(up[i] + down[i] - diagonal[i]);
        C[i, i] := C[i, i] + weight/m[i] - inverse;
        for j in i + 1:n loop
          inverse := inverse*(k[j]/down[j]);
          C[i, j] := C[i, j] - inverse;
        end for;
      end for;
    end for;
    for i in 1:n loop
      for j in i:n loop
        C[i, j] := m[i]*m[j]*C[i, j];
        C[j, i] := C[i, j];
      end for;
    end for;
  end modalDamping;
  parameter Real C[n, n](each unit="N.s/m") = modalDamping(n, m, k) "Modal damping of a ratio of 1";
  Real shear[n + 1](each unit="N") "Force with which each storey holds back the floor above";
equation
  assert(min(storey) >= 1 and max(storey) <= n, "Each entry of storey must be from 1 to n");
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
