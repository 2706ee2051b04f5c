#pragma once

// A program may use Eigen too, compiled for another instruction set. Under one name the linker would mix the two.
#define Eigen lacuna_eigen  // NOLINT(readability-identifier-naming)
#define EIGEN_DONT_PARALLELIZE
