#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/trace/trace.hpp"
#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

using TraceShape = std::vector<Count>;

struct ElementType {
  double bytes = 4;
  std::string_view precision = "fp32";  ///< The nearest of those in which gradients are sent.
  bool counts = false;                  ///< It holds flags or whole numbers, and so no gradient.
};

/// What one event says of a collective or a message. PyTorch records a call at several levels, one within another.
struct CollectiveRecord {
  enum class Level : std::uint8_t {
    kOperator,     ///< c10d::allreduce_, or _c10d_functional::all_reduce around it.
    kParameters,   ///< record_param_comms, or the same fields on a kernel.
    kLaunch,       ///< nccl:all_reduce, which ends once the kernel is launched.
    kHostBackend,  ///< gloo:all_reduce, which lasts as long as the transfer, mostly on a thread of its own.
    kKernelName
  };

  TraceNode::Kind kind;
  Level level;
  std::optional<double> in, out;  ///< The elements that this rank gives and gets.
  std::optional<ElementType> type;
  Count group_ranks = 0, group_stride = 0;  ///< Zero if not recorded.
};

/// An operator or annotation on the host. Times are in microseconds, as in the trace.
struct HostEvent {
  std::string name;
  double start = 0, end = 0;
  std::size_t thread = 0;
  std::optional<std::size_t> parent;  ///< In KinetoTrace::host: the event of the same thread that encloses it.
  bool annotation = false;            ///< It only names a stretch of time.
  bool of_backend = false;            ///< A communication backend's own record, or what its threads do.
  std::optional<Count> sequence;      ///< Autograd's number, which a backward node shares with its forward operator.
  bool backward = false;
  std::vector<TraceShape> inputs;     ///< With `record_shapes`.
  std::vector<TraceShape> arguments;  ///< The same places as `inputs`: strides and the like, from PyTorch 2.1.
  double elements = 0;                ///< Of the first input.
  ElementType type;                   ///< The same.
  std::optional<std::size_t> record;  ///< In KinetoTrace::records.
};

/// A kernel, copy or fill on the device.
struct DeviceEvent {
  double launched = 0, start = 0, end = 0;
  bool upload = false;  ///< A copy from the host, which can run beside anything.
};

struct CollectiveKernel {
  std::optional<double> launched;  ///< Empty if that was before the profile began, or went unrecorded.
  double start = 0, end = 0;
  CollectiveRecord record;
};

/// What we need of a PyTorch profiler trace, in the format of 2021 or the present one.
struct KinetoTrace {
  std::vector<HostEvent> host;                       ///< By start, an enclosing event first.
  std::vector<DeviceEvent> device;                   ///< By launch, without the collectives.
  std::vector<CollectiveKernel> collective_kernels;  ///< By start.
  std::vector<CollectiveRecord> records;
  std::string device_name;
  std::string_view precision = "fp32";
  Count ranks = 1;
  bool has_subgroups = false;  ///< Some process group has fewer ranks than the job.
};

KinetoTrace parse_kineto_trace(std::string_view text, const LogPlace& file);

}  // namespace epochcast::studies
