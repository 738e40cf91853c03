#include "models/training/input_pipeline.hpp"

#include "models/training/stalls.hpp"

namespace epochcast::models {

Seconds InputPipeline::training_thread_time() const {
  Seconds sum;
  for (const Task& task : on_training_thread) sum += std::get<work::Idle>(task.work).time.plain();
  return sum;
}

JobGraph InputPipeline::graph() const {
  JobGraph graph;
  for (const Task& stage : stages) graph.add(stage);
  return graph;
}

std::vector<JobGraph::Stretch> PrefetchQueue::load(TaskId after) {
  std::vector<JobGraph::Stretch> streams;
  const Task* previous = nullptr;
  for (const Task& stage : input_.stages) {
    if (previous == nullptr || previous->stream != stage.stream) {
      // It marks when the stream is done with its earlier batches and turns to this one.
      streams.push_back(
          {graph_.add({.site = stage.site, .stream = stage.stream, .work = work::Idle(), .after = {{after}}})});
    }
    streams.back().to = graph_.add(stage);
    previous = &stage;
  }
  return streams;
}

TaskId PrefetchQueue::take_batch() {
  const Task mark{.stream = stream::kCompute, .work = work::Idle()};
  TaskId start = graph_.add(mark);
  loads_.push_back(load(start));
  if (input_.queue.places == 0) {
    start = graph_.add(mark);
    for (const JobGraph::Stretch& stream : loads_.back()) graph_.add_dependency(start, {stream.to});
  }
  starts_.push_back(start);
  for (const Task& task : input_.on_training_thread) graph_.add(task);
  return start;
}

void PrefetchQueue::close() {
  // Against so many passes, what one iteration carries into the next is too little to matter.
  constexpr Count kManyPasses = 64;
  graph_.readings.push_back(passes_);
  if (input_.queue.places == 0 || input_.stages.empty()) return;
  for (std::size_t stream = 0; stream < loads_.front().size(); ++stream) {
    auto& stretches = graph_.readings.emplace_back();
    for (const auto& load : loads_) stretches.push_back(load[stream]);
  }
  const Count passes = std::ssize(starts_);
  graph_.window.reset();
  for (Count pass = 0; pass < passes; ++pass) {
    const Count lag = (input_.queue.places - pass + passes - 1) / passes;
    for (const JobGraph::Stretch& stream : loads_[pass - input_.queue.places + lag * passes]) {
      graph_.add_dependency(starts_[pass], {stream.to, lag});
    }
  }
  if (passes > 1 && passes <= kManyPasses) graph_.warm_up = (2 * input_.queue.places + passes - 1) / passes;
}

Duration InputPipeline::Queue::fed_time(const Timeline& timeline) const {
  return uneven ? timeline.length + stalls_of(timeline, places) : timeline.length;
}

}  // namespace epochcast::models
