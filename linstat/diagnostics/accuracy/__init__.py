"""How well a model predicts an event: discrimination, calibration and net benefit."""
