"""M3Eval: whether what a video model saw survives distraction, interference and delay."""
