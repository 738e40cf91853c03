#include "core/worker/server.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "core/engine/channel.hpp"
#include "core/errors.hpp"
#include "core/worker/simgrid_world.hpp"

namespace epochcast::core {
namespace {

bool answer_one(std::span<const Job> jobs, World& world) {
  const std::optional<Message> request = receive_message(STDIN_FILENO, [] {});
  if (!request) return false;
  try {
    const auto job = std::find_if(jobs.begin(), jobs.end(), [&](const Job& j) { return j.name == request->tag; });
    if (job == jobs.end()) throw EngineError("the worker is of another release, and has no job " + request->tag);
    return send_message(STDIN_FILENO, kReplyDone, job->run(request->payload, world));
  } catch (const InputError& error) {
    return send_message(STDIN_FILENO, kReplyBadInput, error.what());
  } catch (const std::exception& error) {
    return send_message(STDIN_FILENO, kReplyFault, error.what());
  }
}

}  // namespace

void serve(std::span<const Job> jobs) {
  // Made once. Each child is forked before its request comes, and finds the engine at time zero.
  const std::unique_ptr<World> world = make_simgrid_world();
  const pid_t server = getpid();
  for (int status = 0; status == 0;) {
    std::array<int, 2> lifeline{};
    if (pipe(lifeline.data()) != 0) break;
    const pid_t child = fork();
    if (child < 0) break;
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      _exit(getppid() == server && answer_one(jobs, *world) ? 0 : 1);
    }
    close(lifeline[1]);
    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLRDHUP, 0}, {lifeline[0], 0, 0}}};
    while (poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) continue;
    if (watched[0].revents != 0) {
      kill(child, SIGKILL);
      waitpid(child, &status, 0);
      break;
    }
    waitpid(child, &status, 0);
    close(lifeline[0]);
  }
  _exit(0);
}

}  // namespace epochcast::core
