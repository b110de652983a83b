#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <type_traits>

#include "core/types.hpp"

namespace krylith {

/// A complex number that host and GPU code share. It has the layout of std::complex.
template <class R>
struct alignas(2 * sizeof(R)) Complex {
    R re;
    R im;

    Complex() = default;
    KRYLITH_HD constexpr Complex(R real_part, R imaginary_part = 0) : re(real_part), im(imaginary_part) {}
    template <class Other>
    KRYLITH_HD constexpr explicit Complex(Complex<Other> z) : re(static_cast<R>(z.re)), im(static_cast<R>(z.im)) {}

    friend KRYLITH_HD constexpr bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
    friend KRYLITH_HD constexpr Complex operator-(Complex a) { return {-a.re, -a.im}; }
    friend KRYLITH_HD constexpr Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
    friend KRYLITH_HD constexpr Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
    friend KRYLITH_HD constexpr Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
    friend KRYLITH_HD constexpr Complex operator*(R a, Complex b) { return b * a; }
    friend KRYLITH_HD constexpr Complex operator*(Complex a, Complex b) {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    friend KRYLITH_HD constexpr Complex operator/(Complex a, R b) { return {a.re / b, a.im / b}; }
    friend KRYLITH_HD Complex operator/(Complex a, Complex b) {
        const R size = std::fabs(b.re) + std::fabs(b.im);  // keeps the square below in range
        const Complex unit = b / size;
        return (a / size) * Complex{unit.re, -unit.im} / (unit.re * unit.re + unit.im * unit.im);
    }
    KRYLITH_HD constexpr Complex& operator+=(Complex b) { return *this = *this + b; }
    KRYLITH_HD constexpr Complex& operator-=(Complex b) { return *this = *this - b; }
    KRYLITH_HD constexpr Complex& operator*=(Complex b) { return *this = *this * b; }
};

using ComplexFloat = Complex<float>;
using ComplexDouble = Complex<double>;

template <class T>
inline constexpr bool is_complex = std::same_as<T, ComplexFloat> || std::same_as<T, ComplexDouble>;

template <class T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> || is_complex<T>;

template <class T>
inline constexpr bool is_single = std::same_as<T, float> || std::same_as<T, ComplexFloat>;

/// The real type, the double-precision type and the single-precision type that go with a scalar.
template <class T>
using Real = std::conditional_t<is_single<T>, float, double>;
template <class T>
using Wide = std::conditional_t<is_complex<T>, ComplexDouble, double>;
template <class T>
using Narrow = std::conditional_t<is_complex<T>, ComplexFloat, float>;

template <class T>
inline constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();

template <Scalar T>
KRYLITH_HD constexpr Wide<T> widen(T x) {
    return static_cast<Wide<T>>(x);
}

template <Scalar T>
KRYLITH_HD constexpr Real<T> real(T x) {
    if constexpr (is_complex<T>) {
        return x.re;
    } else {
        return x;
    }
}

template <Scalar T>
KRYLITH_HD constexpr Real<T> imaginary([[maybe_unused]] T x) {
    if constexpr (is_complex<T>) {
        return x.im;
    } else {
        return 0;
    }
}

/// re + i im, of which a real type keeps the real part.
template <Scalar T>
KRYLITH_HD constexpr T from_parts(double re, [[maybe_unused]] double im) {
    if constexpr (is_complex<T>) {
        return {static_cast<Real<T>>(re), static_cast<Real<T>>(im)};
    } else {
        return static_cast<T>(re);
    }
}

template <Scalar T>
KRYLITH_HD constexpr T conjugate(T x) {
    if constexpr (is_complex<T>) {
        return {x.re, -x.im};
    } else {
        return x;
    }
}

/// |x|², in double precision.
template <Scalar T>
KRYLITH_HD constexpr double squared(T x) {
    return real(conjugate(widen(x)) * widen(x));
}

/// |x|, without overflow on the way.
template <Scalar T>
KRYLITH_HD double magnitude(T x) {
    if constexpr (is_complex<T>) {
        return std::hypot(static_cast<double>(x.re), static_cast<double>(x.im));
    } else {
        return std::fabs(x);
    }
}

template <Scalar T>
KRYLITH_HD bool is_finite(T x) {
    return std::isfinite(real(x)) && std::isfinite(imaginary(x));
}

/// x 2^exponent, which is exact unless it leaves the range of T.
template <Scalar T>
KRYLITH_HD T times_power_of_two(T x, int exponent) {
    return from_parts<T>(std::ldexp(real(x), exponent), std::ldexp(imaginary(x), exponent));
}

}  // namespace krylith

/// Repeat an explicit instantiation for each type that a problem can have, or that data can be stored in.
#define KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE) INSTANTIATE(double) INSTANTIATE(ComplexDouble)
#define KRYLITH_FOR_ALL_SCALARS(INSTANTIATE) \
    KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE) INSTANTIATE(float) INSTANTIATE(ComplexFloat)
