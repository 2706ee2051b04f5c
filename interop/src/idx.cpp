#include "lacuna/interop/idx.hpp"
