#include "progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "print.hpp"

namespace onefold::cli {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";
constexpr double kSecondsBetweenLines = 0.2;

std::atomic<bool> line_is_shown = false;
std::atomic<const char*> interrupt_hint = "";

// Safe in a signal handler. A failure has nowhere to be reported.
void put(const char* text) { std::ignore = ::write(STDERR_FILENO, text, std::strlen(text)); }

void erase_line() {
  if (line_is_shown.exchange(false)) put(kEraseLine);
}

std::string clock_text(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(seconds + 0.5, 1e15));
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

class Meter {
 public:
  Meter() = default;
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { erase_line(); }

  void report(std::int64_t done, std::int64_t total) {
    // The rate counts from the first report, since a resumed run starts part of the way.
    if (first_ < 0 || done < first_) {
      first_ = done;
      stopwatch_ = {};
      shown_at_ = 0;
    }
    if (done == total) return erase_line();
    const double seconds = stopwatch_.seconds();
    if (done == first_ || seconds - shown_at_ < kSecondsBetweenLines) return;
    shown_at_ = seconds;
    line_is_shown = true;
    const double rate = static_cast<double>(done - first_) / seconds;
    put(fmt::format("{}{:5.1f}%, {:.1f} million pairs/s, {} left", kEraseLine,
                    100 * static_cast<double>(done) / static_cast<double>(total), rate / 1e6,
                    clock_text(static_cast<double>(total - done) / rate))
            .c_str());
  }

 private:
  Stopwatch stopwatch_;
  std::int64_t first_ = -1;
  double shown_at_ = 0;
};

// Dying of the signal, rather than exiting, stops a shell's loop too.
void say_hint_and_die(int signal) {
  erase_line();
  put(interrupt_hint);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Progress progress_meter() {
  if (::isatty(STDERR_FILENO) == 0) return nullptr;
  return [meter = std::make_shared<Meter>()](std::int64_t done, std::int64_t total) {
    meter->report(done, total);
  };
}

void on_interrupt_say(const char* hint) {
  interrupt_hint = hint;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, say_hint_and_die);
}

}  // namespace onefold::cli
