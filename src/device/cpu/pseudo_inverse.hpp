#pragma once

#include <vector>

namespace krylith::cpu {

/// Of a small n by n matrix in host memory. Singular values below about `negligible` of the largest count as zero.
template <class T>
std::vector<T> pseudo_inverse(std::vector<T> a, int n, double negligible);

}  // namespace krylith::cpu
