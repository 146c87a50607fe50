"""Plants whose physics is supplied: by differential equations, by MuJoCo, or by an FMU."""
