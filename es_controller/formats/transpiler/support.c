/* Python's % and //: the remainder has the sign of the divisor, and the quotient rounds down. */
static double modulo(double a, double b)
{
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double floor_divide(double a, double b)
{
    return b == 0 ? a / b : rint((a - modulo(a, b)) / b);
}

static long long whole_modulo(long long a, long long b)
{
    const long long rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static long long whole_floor_divide(long long a, long long b)
{
    return b == 0 ? 0 : (a - whole_modulo(a, b)) / b;
}

static long long whole_power(long long base, long long exponent)
{
    unsigned long long result = exponent >= 0 || base == 1 || base == -1, square = (unsigned long long)base;
    for (; exponent != 0; exponent /= 2, square *= square)
        if (exponent % 2 != 0)
            result *= square;
    return (long long)result;
}

static double smaller(double a, double b)
{
    return b < a ? b : a;
}

static double larger(double a, double b)
{
    return b > a ? b : a;
}

static long long whole_smaller(long long a, long long b)
{
    return b < a ? b : a;
}

static long long whole_larger(long long a, long long b)
{
    return b > a ? b : a;
}

static long long whole_abs(long long a)
{
    return a < 0 ? -a : a;
}

static double sign_of(double a)
{
    return a > 0 ? 1 : a < 0 ? -1 : a;
}

/* As in Python, a negative index counts from the end. One that is out of range fails the step. */
static long long checked(long long index, long long size)
{
    if (index >= -size && index < size)
        return index < 0 ? index + size : index;
    has_failed = 1;
    return 0;
}
