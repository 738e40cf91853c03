#include "models/collectives/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace epochcast::models {

Schedule operator+(Schedule first, const Schedule& then) {
  first.insert(first.end(), then.begin(), then.end());
  return first;
}

Schedule spread(Schedule reduction) {
  std::reverse(reduction.begin(), reduction.end());
  for (SchedulePhase& phase : reduction) {
    std::visit([](auto& any) { any.action = MessageAction::kCopy; }, phase);
    if (auto* round = std::get_if<Round>(&phase)) {
      round->pattern += " back";
      round->messages = [forward = std::move(round->messages), last = round->steps - 1](Count step, const Emit& emit) {
        forward(last - step, [&](const Send& m) { emit({m.to, m.from, m.offset}); });
      };
    }
  }
  return reduction;
}

Schedule nest(Schedule inner, Nesting n) {
  if (n.stride == 1 && n.copies == 1) return inner;
  const std::string suffix = fmt::format(" every {}, {} times every {}", n.stride, n.copies, n.copy_stride);
  const double part = n.split ? 1 / static_cast<double>(n.copies) : 1;
  for (SchedulePhase& phase : inner) {
    std::visit([&](auto& any) { any.pattern += suffix; }, phase);
    if (auto* pipeline = std::get_if<Pipeline>(&phase)) {
      pipeline->parent = [parent = std::move(pipeline->parent), n](Count tree, Count rank) {
        const Count above = rank % n.stride == 0 ? parent(tree, rank / n.stride) : Pipeline::kNoParent;
        return above == Pipeline::kNoParent ? above : above * n.stride;
      };
      continue;
    }
    auto& round = std::get<Round>(phase);
    round.share *= part;
    round.messages = [messages = std::move(round.messages), n, part](Count step, const Emit& emit) {
      for (Count copy = 0; copy < n.copies; ++copy) {
        const Count first = copy * n.copy_stride;
        const double start = n.split ? static_cast<double>(copy) * part : 0;
        messages(step, [&](const Send& m) {
          emit({first + m.from * n.stride, first + m.to * n.stride, start + m.offset * part});
        });
      }
    };
  }
  return inner;
}

}  // namespace epochcast::models
