#pragma once

/// @file
/// A layer is a plain struct that makes its cells from a Scope, with PyTorch's names, layouts and first values. Calling
/// it on a Var gives a Var, and on a Masked a Masked. Its copies share its cells.
#include "lacuna/nn/layers/attention.hpp"
#include "lacuna/nn/layers/convolution.hpp"
#include "lacuna/nn/layers/decoder.hpp"
#include "lacuna/nn/layers/dropout.hpp"
#include "lacuna/nn/layers/gru_d.hpp"
#include "lacuna/nn/layers/linear.hpp"
#include "lacuna/nn/layers/normalization.hpp"
#include "lacuna/nn/layers/recurrent.hpp"
#include "lacuna/nn/layers/sequential.hpp"
