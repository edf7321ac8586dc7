package Modelica "Units, constants and signal connectors, for use without the standard library"
  package Units
    package SI
      // Space and time
      type Time = Real(unit="s");
      type Duration = Real(unit="s");
      type Period = Real(unit="s");
      type Frequency = Real(unit="Hz");
      type Length = Real(unit="m");
      type Position = Real(unit="m");
      type PathLength = Real(unit="m");
      type Wavelength = Real(unit="m");
      type Distance = Real(unit="m", min=0);
      type Breadth = Real(unit="m", min=0);
      type Height = Real(unit="m", min=0);
      type Thickness = Real(unit="m", min=0);
      type Radius = Real(unit="m", min=0);
      type Diameter = Real(unit="m", min=0);
      type Area = Real(unit="m2");
      type Volume = Real(unit="m3");
      type SectionModulus = Real(unit="m3");
      type SecondMomentOfArea = Real(unit="m4");
      type SecondPolarMomentOfArea = Real(unit="m4");
      type Velocity = Real(unit="m/s");
      type VelocityOfSound = Real(unit="m/s");
      type Acceleration = Real(unit="m/s2");
      type Jerk = Real(unit="m/s3");
      type Angle = Real(unit="rad", displayUnit="deg");
      type PhaseDifference = Real(unit="rad", displayUnit="deg");
      type SolidAngle = Real(unit="sr");
      type AngularVelocity = Real(unit="rad/s");
      type AngularFrequency = Real(unit="rad/s");
      type AngularAcceleration = Real(unit="rad/s2");
      type AngularJerk = Real(unit="rad/s3");
      type DampingCoefficient = Real(unit="s-1");
      type Damping = Real(unit="s-1");
      type DecayConstant = Real(unit="s-1");

      // Mechanics
      type Mass = Real(unit="kg", min=0);
      type Inertia = Real(unit="kg.m2");
      type MomentOfInertia = Real(unit="kg.m2");
      type LinearDensity = Real(unit="kg/m", min=0);
      type SurfaceDensity = Real(unit="kg/m2", min=0);
      type Force = Real(unit="N");
      type Weight = Real(unit="N");
      type Torque = Real(unit="N.m");
      type MomentOfForce = Real(unit="N.m");
      type Momentum = Real(unit="kg.m/s");
      type Impulse = Real(unit="N.s");
      type AngularMomentum = Real(unit="kg.m2/s");
      type AngularImpulse = Real(unit="N.m.s");
      type TranslationalSpringConstant = Real(unit="N/m");
      type SurfaceTension = Real(unit="N/m");
      type TranslationalDampingConstant = Real(unit="N.s/m");
      type RotationalSpringConstant = Real(unit="N.m/rad");
      type RotationalDampingConstant = Real(unit="N.m.s/rad");
      type Stress = Real(unit="Pa");
      type NormalStress = Real(unit="Pa");
      type ShearStress = Real(unit="Pa");
      type ModulusOfElasticity = Real(unit="Pa");
      type ShearModulus = Real(unit="Pa");
      type Energy = Real(unit="J");
      type Work = Real(unit="J");
      type PotentialEnergy = Real(unit="J");
      type KineticEnergy = Real(unit="J");
      type EnergyDensity = Real(unit="J/m3");
      type Power = Real(unit="W");
      type EnergyFlowRate = Real(unit="W");

      // Fluids
      type Pressure = Real(unit="Pa", displayUnit="bar");
      type PressureDifference = Real(unit="Pa", displayUnit="bar");
      type AbsolutePressure = Real(unit="Pa", displayUnit="bar", min=0, nominal=1e5);
      type StaticPressure = Real(unit="Pa", displayUnit="bar", min=0, nominal=1e5);
      type PartialPressure = Real(unit="Pa", displayUnit="bar", min=0, nominal=1e5);
      type BulkModulus = Real(unit="Pa", displayUnit="bar", min=0, nominal=1e5);
      type Density = Real(unit="kg/m3", displayUnit="g/cm3", min=0);
      type SpecificVolume = Real(unit="m3/kg", min=0);
      type MassFlowRate = Real(unit="kg/s");
      type VolumeFlowRate = Real(unit="m3/s");
      type DynamicViscosity = Real(unit="Pa.s", min=0);
      type KinematicViscosity = Real(unit="m2/s", min=0);
      type Compressibility = Real(unit="1/Pa");

      // Heat
      type Temperature = Real(unit="K", displayUnit="degC", min=0, start=288.15, nominal=300);
      type ThermodynamicTemperature = Real(unit="K", displayUnit="degC", min=0, start=288.15, nominal=300);
      type TemperatureDifference = Real(unit="K");
      type TemperatureSlope = Real(unit="K/s");
      type LinearTemperatureCoefficient = Real(unit="1/K");
      type LinearExpansionCoefficient = Real(unit="1/K");
      type CubicExpansionCoefficient = Real(unit="1/K");
      type Heat = Real(unit="J");
      type InternalEnergy = Real(unit="J");
      type Enthalpy = Real(unit="J");
      type HeatFlowRate = Real(unit="W");
      type EnthalpyFlowRate = Real(unit="W");
      type RadiantPower = Real(unit="W");
      type HeatFlux = Real(unit="W/m2");
      type DensityOfHeatFlowRate = Real(unit="W/m2");
      type Irradiance = Real(unit="W/m2");
      type RadiantEnergyFluenceRate = Real(unit="W/m2");
      type HeatCapacity = Real(unit="J/K");
      type Entropy = Real(unit="J/K");
      type SpecificEnergy = Real(unit="J/kg");
      type SpecificInternalEnergy = Real(unit="J/kg");
      type SpecificEnthalpy = Real(unit="J/kg");
      type SpecificHeatCapacity = Real(unit="J/(kg.K)");
      type SpecificHeatCapacityAtConstantPressure = Real(unit="J/(kg.K)");
      type SpecificHeatCapacityAtConstantVolume = Real(unit="J/(kg.K)");
      type SpecificEntropy = Real(unit="J/(kg.K)");
      type ThermalConductance = Real(unit="W/K");
      type ThermalResistance = Real(unit="K/W");
      type ThermalConductivity = Real(unit="W/(m.K)");
      type CoefficientOfHeatTransfer = Real(unit="W/(m2.K)");
      type SurfaceCoefficientOfHeatTransfer = Real(unit="W/(m2.K)");
      type ThermalInsulance = Real(unit="m2.K/W");
      type ThermalDiffusivity = Real(unit="m2/s");

      // Electricity, magnetism and light
      type Current = Real(unit="A");
      type ElectricCurrent = Real(unit="A");
      type MagnetomotiveForce = Real(unit="A");
      type MagneticPotentialDifference = Real(unit="A");
      type CurrentSlope = Real(unit="A/s");
      type CurrentDensity = Real(unit="A/m2");
      type Charge = Real(unit="C");
      type ElectricCharge = Real(unit="C");
      type Voltage = Real(unit="V");
      type ElectricPotential = Real(unit="V");
      type PotentialDifference = Real(unit="V");
      type ElectromotiveForce = Real(unit="V");
      type VoltageSlope = Real(unit="V/s");
      type ElectricFieldStrength = Real(unit="V/m");
      type Resistance = Real(unit="Ohm");
      type Impedance = Real(unit="Ohm");
      type Reactance = Real(unit="Ohm");
      type Resistivity = Real(unit="Ohm.m");
      type Conductance = Real(unit="S");
      type Admittance = Real(unit="S");
      type Susceptance = Real(unit="S");
      type Conductivity = Real(unit="S/m");
      type Capacitance = Real(unit="F", min=0);
      type Permittivity = Real(unit="F/m", min=0);
      type Inductance = Real(unit="H");
      type MutualInductance = Real(unit="H");
      type Permeance = Real(unit="H");
      type SelfInductance = Real(unit="H", min=0);
      type Reluctance = Real(unit="H-1");
      type Permeability = Real(unit="V.s/(A.m)");
      type MagneticFlux = Real(unit="Wb");
      type MagneticFluxDensity = Real(unit="T");
      type MagneticFieldStrength = Real(unit="A/m");
      type ActivePower = Real(unit="W");
      type InstantaneousPower = Real(unit="W");
      type ApparentPower = Real(unit="V.A");
      type ReactivePower = Real(unit="var");
      type ElectricalTorqueConstant = Real(unit="N.m/A");
      type ElectricalForceConstant = Real(unit="N/A");
      type LuminousFlux = Real(unit="lm");
      type Illuminance = Real(unit="lx");

      // Chemistry
      type AmountOfSubstance = Real(unit="mol", min=0);
      type MolarFlowRate = Real(unit="mol/s");
      type MolarMass = Real(unit="kg/mol", min=0);
      type MolarVolume = Real(unit="m3/mol", min=0);
      type Concentration = Real(unit="mol/m3");
      type MolarConcentration = Real(unit="mol/m3");
      type MolarDensity = Real(unit="mol/m3");
      type MassConcentration = Real(unit="kg/m3");
      type MolarEnergy = Real(unit="J/mol", nominal=2e4);
      type MolarInternalEnergy = Real(unit="J/mol", nominal=2e4);
      type MolarEnthalpy = Real(unit="J/mol", nominal=2e4);
      type ChemicalPotential = Real(unit="J/mol");
      type MolarHeatCapacity = Real(unit="J/(mol.K)");
      type MolarEntropy = Real(unit="J/(mol.K)");
      type DiffusionCoefficient = Real(unit="m2/s");
      type FaradayConstant = Real(unit="C/mol");

      // Pure numbers
      type PerUnit = Real(unit="1");
      type DimensionlessRatio = Real(unit="1");
      type Strain = Real(unit="1");
      type PoissonNumber = Real(unit="1");
      type CoefficientOfFriction = Real(unit="1");
      type Emissivity = Real(unit="1");
      type PowerFactor = Real(unit="1");
      type VolumeFraction = Real(unit="1");
      type RelativePermeability = Real(unit="1");
      type RelativePermittivity = Real(unit="1");
      type RatioOfSpecificHeatCapacities = Real(unit="1");
      type IsentropicExponent = Real(unit="1");
      type ReynoldsNumber = Real(unit="1");
      type PrandtlNumber = Real(unit="1");
      type NusseltNumber = Real(unit="1");
      type MachNumber = Real(unit="1");
      type Efficiency = Real(unit="1", min=0);
      type MassFraction = Real(unit="1", min=0, max=1);
      type MoleFraction = Real(unit="1", min=0, max=1);
    end SI;

    package NonSI
      type Angle_deg = Real(unit="deg");
      type AngularVelocity_rpm = Real(unit="rev/min");
      type Energy_kWh = Real(unit="kW.h");
      type Pressure_bar = Real(unit="bar");
      type Temperature_degC = Real(unit="degC");
      type Time_hour = Real(unit="h");
      type Time_minute = Real(unit="min");
      type Velocity_kmh = Real(unit="km/h");
      type Volume_litre = Real(unit="l");
    end NonSI;

    package Conversions
      function from_deg input Real u; output Real y; algorithm y := u*Constants.D2R; end from_deg;
      function to_deg input Real u; output Real y; algorithm y := u*Constants.R2D; end to_deg;
      function from_degC input Real u; output Real y; algorithm y := u + 273.15; end from_degC;
      function to_degC input Real u; output Real y; algorithm y := u - 273.15; end to_degC;
      function from_rpm input Real u; output Real y; algorithm y := u*Constants.pi/30; end from_rpm;
      function to_rpm input Real u; output Real y; algorithm y := u*30/Constants.pi; end to_rpm;
      function from_kmh input Real u; output Real y; algorithm y := u/3.6; end from_kmh;
      function to_kmh input Real u; output Real y; algorithm y := u*3.6; end to_kmh;
      function from_bar input Real u; output Real y; algorithm y := u*1e5; end from_bar;
      function to_bar input Real u; output Real y; algorithm y := u/1e5; end to_bar;
    end Conversions;
  end Units;

  package Constants
    constant Real pi = 3.141592653589793;
    constant Real e = 2.718281828459045;
    constant Real gamma = 0.5772156649015329 "Euler-Mascheroni";
    constant Real D2R = pi/180;
    constant Real R2D = 180/pi;

    // IEEE 754 doubles and 32-bit integers
    constant Real eps = 2.220446049250313e-16;
    constant Real small = 2.2250738585072014e-308;
    constant Real inf = 1.7976931348623157e308;
    constant Integer Integer_inf = 2147483647;

    // In SI units, from CODATA 2018
    constant Real g_n = 9.80665 "Standard gravity";
    constant Real G = 6.6743e-11 "Gravitation";
    constant Real c = 299792458 "Speed of light";
    constant Real h = 6.62607015e-34 "Planck";
    constant Real k = 1.380649e-23 "Boltzmann";
    constant Real q = 1.602176634e-19 "Charge of a proton";
    constant Real N_A = 6.02214076e23 "Avogadro";
    constant Real R = 8.31446261815324 "Ideal gas";
    constant Real F = 96485.33212331001 "Faraday";
    constant Real sigma = 5.6703744191844314e-8 "Stefan-Boltzmann";
    constant Real mu_0 = 1.25663706212e-6 "Permeability of vacuum";
    constant Real epsilon_0 = 8.854187812800385e-12 "Permittivity of vacuum";
    constant Real T_zero = -273.15 "Absolute zero, in degrees Celsius";
  end Constants;

  package Math
    function sin input Real u; output Real y; algorithm y := .sin(u); end sin;
    function cos input Real u; output Real y; algorithm y := .cos(u); end cos;
    function tan input Real u; output Real y; algorithm y := .tan(u); end tan;
    function asin input Real u; output Real y; algorithm y := .asin(u); end asin;
    function acos input Real u; output Real y; algorithm y := .acos(u); end acos;
    function atan input Real u; output Real y; algorithm y := .atan(u); end atan;
    function sinh input Real u; output Real y; algorithm y := .sinh(u); end sinh;
    function cosh input Real u; output Real y; algorithm y := .cosh(u); end cosh;
    function tanh input Real u; output Real y; algorithm y := .tanh(u); end tanh;
    function exp input Real u; output Real y; algorithm y := .exp(u); end exp;
    function log input Real u; output Real y; algorithm y := .log(u); end log;
    function log10 input Real u; output Real y; algorithm y := .log10(u); end log10;
    function atan2 input Real u1; input Real u2; output Real y; algorithm y := .atan2(u1, u2); end atan2;
  end Math;

  package Blocks
    package Interfaces
      connector RealInput = input Real;
      connector RealOutput = output Real;
      connector IntegerInput = input Integer;
      connector IntegerOutput = output Integer;
      connector BooleanInput = input Boolean;
      connector BooleanOutput = output Boolean;
      partial block SO RealOutput y; end SO;
      partial block SISO RealInput u; RealOutput y; end SISO;
    end Interfaces;
  end Blocks;

  package Icons
    partial model Example end Example;
    partial package Package end Package;
    partial package ExamplesPackage end ExamplesPackage;
    partial record Record end Record;
    partial function Function end Function;
  end Icons;
end Modelica;
