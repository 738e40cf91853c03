#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace epochcast::core {

/// What passes between the library and its worker: a tag and a payload. A request's tag names the job.
struct Message {
  std::string tag, payload;
};

inline constexpr std::string_view kReplyDone = "done", kReplyBadInput = "bad input", kReplyFault = "fault";

/// False if the other end has gone.
bool send_message(int socket, std::string_view tag, std::string_view payload);
/// Empty if the other end has gone. `waiting` is called whenever a read times out or a signal arrives.
std::optional<Message> receive_message(int socket, const std::function<void()>& waiting);

}  // namespace epochcast::core
