"""Running scalar code in vector lanes, by rewriting its LLVM instructions."""
