#pragma once

namespace lacuna {

/// Sets how many threads large ops use, from 1 to 1,024. No result depends on it.
void set_num_threads(int count);

/// The count last set; before that, `LACUNA_NUM_THREADS`, else `OMP_NUM_THREADS`, else the cores that the process may
/// use, within its CPU quota.
int num_threads();

}  // namespace lacuna
