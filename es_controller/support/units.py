"""Durations, sizes and returns as people read them."""


def format_duration(seconds: float) -> str:
    if 0 < seconds < 0.05:
        return f"{seconds * 1e3:.2g}ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f}us"
    if seconds < 60:
        return f"{round(seconds, 1):g}s" if seconds < 10 else f"{seconds:.0f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def format_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.{0 if size >= 1e6 else 2}f} MB"


def format_return(value: float) -> str:
    return f"{value:.1f}" if 10 <= abs(value) < 1e9 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
