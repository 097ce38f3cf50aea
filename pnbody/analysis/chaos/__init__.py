"""The experiment of `pnbody chaos`: Lyapunov exponents, close passes and escapes."""
