model AirHandler "Air-handling unit: mixing box, filter, wet cooling coil and fan"
  function moisture "Humidity ratio at sea level, with Magnus's saturation pressure"
    input Real T "Temperature in degC";
    input Real RH "Relative humidity, 0 to 1";
    output Real w "Water in dry air, in kg/kg";
  protected
    Real p "Vapour pressure in Pa";
  algorithm
    p := RH*610.94*exp(17.625*T/(T + 243.04));
    w := 0.622*p/(101325 - p);
  end moisture;

  function enthalpy "Enthalpy of moist air"
    input Real T "Temperature in degC";
    input Real w "Water in dry air, in kg/kg";
    output Real h "In J/kg of dry air";
  algorithm
    h := 1006*T + w*(2.501e6 + 1860*T);
  end enthalpy;

  parameter Real p_fan(unit="Pa", min=0) = 1000 "Pressure of the fan at full speed";
  parameter Real efficiency(unit="1", min=0, max=1) = 0.6 "Efficiency of the fan";
  parameter Real k_filter(unit="Pa.s2/kg2", min=0) = 100 "Resistance of a clean filter";
  parameter Real clogging(unit="1", min=0) = 1 "Factor on the filter's resistance";
  parameter Real k_duct(unit="Pa.s2/kg2", min=0) = 900 "All other resistance to the air";
  parameter Real least_outdoor(unit="1", min=0, max=1) = 0.2 "Share of outdoor air, damper shut";
  parameter Real UA_air(unit="W/K", min=0) = 3000 "Conductance of the coil's air side";
  parameter Real UA_water(unit="W/K", min=0) = 8000 "Conductance of the coil's water side";
  parameter Real water_flow(unit="kg/s", min=0) = 2 "Chilled water, valve open";
  parameter Real T_water(unit="degC") = 7 "Temperature of the chilled water";
  parameter Real C_coil(unit="J/K", min=0) = 1e5 "Heat capacity of the coil";
  parameter Real T_start(unit="degC") = 25 "Temperature of the coil at the start";
  input Real speed(unit="1", start=0.8) "Speed of the fan, 0 to 1";
  input Real damper(unit="1", start=0.5) "Opening of the outdoor damper, 0 to 1";
  input Real valve(unit="1", start=0.5) "Opening of the chilled-water valve, 0 to 1";
  input Real T_out(unit="degC", start=30) "Outdoor temperature";
  input Real RH_out(unit="1", start=0.7) "Outdoor relative humidity, 0 to 1";
  input Real T_return(unit="degC", start=26) "Temperature of the return air";
  input Real RH_return(unit="1", start=0.55) "Relative humidity of the return air, 0 to 1";
  output Real air_flow(unit="kg/s") "Flow of air";
  output Real dp_filter(unit="Pa") "Pressure drop across the filter";
  output Real T_mixed(unit="degC") "Temperature of the air before the coil";
  output Real T_offcoil(unit="degC") "Temperature of the air after the coil";
  output Real T_supply(unit="degC") "Temperature of the air after the fan";
  output Real cooling(unit="W") "Heat that the chilled water takes";
  output Real fan_power(unit="W") "Power of the fan";
  Real T_coil(unit="degC", nominal=20, start=T_start, fixed=true) "Temperature of the coil";
protected
  constant Real c_air(unit="J/(kg.K)") = 1006 "Specific heat of air";
  constant Real c_water(unit="J/(kg.K)") = 4186 "Specific heat of water";
  constant Real density(unit="kg/m3") = 1.2 "Density of air";
  constant Real trickle(unit="W/K") = 1e-3 "Keeps the equations defined when nothing flows";
  Real outdoor(unit="1") "Share of outdoor air";
  Real w_mixed(unit="1") "Humidity ratio before the coil";
  Real w_offcoil(unit="1") "Humidity ratio after the coil";
  Real effectiveness(unit="1") "Of the coil's air side";
  Real G_water(unit="W/K") "Heat capacity flow of the water";
equation
  air_flow = speed*sqrt(p_fan/(clogging*k_filter + k_duct));
  dp_filter = clogging*k_filter*air_flow^2;
  outdoor = least_outdoor + (1 - least_outdoor)*damper;
  T_mixed = outdoor*T_out + (1 - outdoor)*T_return;
  w_mixed = outdoor*moisture(T_out, RH_out) + (1 - outdoor)*moisture(T_return, RH_return);
  effectiveness = 1 - exp(-UA_air/(c_air*air_flow + trickle));
  T_offcoil = T_mixed - effectiveness*(T_mixed - T_coil);
  w_offcoil = w_mixed - effectiveness*max(0, w_mixed - moisture(T_coil, 1)) "Condensation";
  G_water = c_water*water_flow*valve;
  cooling = G_water*(1 - exp(-UA_water/(G_water + trickle)))*(T_coil - T_water);
  C_coil*der(T_coil) = air_flow*(enthalpy(T_mixed, w_mixed) - enthalpy(T_offcoil, w_offcoil))
    - cooling "Energy balance of the coil";
  fan_power = p_fan*speed^2*air_flow/(density*efficiency);
  T_supply = T_offcoil + p_fan*speed^2/(density*c_air*efficiency) "The fan heats the air";
  annotation (experiment(StopTime=600, Interval=1, Tolerance=1e-6));
end AirHandler;
