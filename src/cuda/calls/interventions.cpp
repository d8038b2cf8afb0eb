#include "cuda/calls/interventions.h"

#include <vector>

#include "base/immortal.h"

namespace streamsan::cuda {

void add_intervention(Intervention* intervention) {
  immortal<std::vector<Intervention*>>().push_back(intervention);
}

std::span<Intervention* const> interventions() { return immortal<std::vector<Intervention*>>(); }

}  // namespace streamsan::cuda
