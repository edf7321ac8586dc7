package Modelica "Units, constants and signal connectors, for use without the standard library"
  package Units
    package SI
      type Angle = Real(final unit="rad", displayUnit="deg");
    end SI;
  end Units;
end Modelica;
