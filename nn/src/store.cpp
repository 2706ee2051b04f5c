#include "lacuna/nn/store.hpp"
