#include "models/training/sync_spec.hpp"

#include <algorithm>

namespace epochcast::models {

Count SyncSpec::server_nodes(Count worker_nodes) const {
  if (method == SyncMethod::kParameterServer) return std::max<Count>(servers, 1);
  // One node alone sums its gradients itself.
  if (method == SyncMethod::kPushPull && worker_nodes > 1) return servers > 0 ? servers : worker_nodes;
  return 0;
}

}  // namespace epochcast::models
