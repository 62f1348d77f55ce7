// Every exchange starts with a roll call, which a rank that has failed answers too, so none is left waiting.
// MPI's default error handler ends the job if one of its own calls fails.
#include "mpi/world.hpp"

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <thread>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "onefold/error.hpp"

namespace onefold::mpi {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// How long a rank that failed waits for the others, which may have hours of work left, before it aborts them.
constexpr auto kPatience = 3s;

// MPI counts with an int.
constexpr std::size_t kMostInMessage = 1 << 26;

// The lowest rank that failed, and its exit status: the layout of MPI_2INT.
struct Failure {
  int rank = INT_MAX;
  int status = 0;
};

class World final : public detail::Ranks {
 public:
  World() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    meet_neighbours();
  }

  void combine(Combine how, std::span<std::int64_t> words) const override {
    reduce(words, MPI_INT64_T, how == Combine::add ? MPI_SUM : MPI_MAX);
  }

  void overlay(std::span<std::byte> bytes) const override { reduce(bytes, MPI_BYTE, MPI_BOR); }

  std::vector<std::string> gather(std::string mine, bool to_all) const override {
    std::vector<std::int64_t> lengths(count);
    lengths[rank] = std::ssize(mine);
    combine(Combine::add, lengths);
    std::vector<int> sizes;
    std::vector<int> starts = {0};
    for (const std::int64_t length : lengths) {
      if (length > INT_MAX - starts.back()) throw Error("the ranks' messages come to more than 2 GiB");
      starts.push_back(starts.back() + sizes.emplace_back(static_cast<int>(length)));
    }
    std::string all(to_all || rank == 0 ? starts.back() : 0, '\0');
    require_all_well();
    if (to_all) {
      MPI_Allgatherv(mine.data(), sizes[rank], MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE,
                     MPI_COMM_WORLD);
    } else {
      MPI_Gatherv(mine.data(), sizes[rank], MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE, 0,
                  MPI_COMM_WORLD);
    }
    std::vector<std::string> messages;
    for (int k = 0; k < count && (to_all || rank == 0); ++k)
      messages.push_back(all.substr(starts[k], sizes[k]));
    return messages;
  }

  // Sleeps while it waits: MPI's own waiting spins, which starves ranks that share a core.
  void call_roll(int status, const std::function<void()>& on_timeout) const {
    first_failure = status == 0 ? Failure{} : Failure{rank, status};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &first_failure, 1, MPI_2INT, MPI_MINLOC, MPI_COMM_WORLD, &request);
    const auto start = Clock::now();
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;) {
      const auto waited = Clock::now() - start;
      if (waited > 100us) std::this_thread::sleep_for(std::min<Clock::duration>(waited / 16, 1ms));
      // Later ranks wait a little longer, so that one message is the rule.
      if (status != 0 && waited > kPatience + (rank == 0 ? 0ms : 1000ms * (count + rank) / count))
        on_timeout();
    }
  }

  mutable Failure first_failure;

 private:
  void require_all_well() const {
    if (first_failure.status == 0) call_roll(0, nullptr);
    if (first_failure.status != 0) throw Error("another rank failed");
  }

  template <class T>
  void reduce(std::span<T> values, MPI_Datatype type, MPI_Op operation) const {
    require_all_well();
    for (std::size_t first = 0; first < values.size(); first += kMostInMessage) {
      MPI_Allreduce(MPI_IN_PLACE, &values[first],
                    static_cast<int>(std::min(kMostInMessage, values.size() - first)), type, operation,
                    MPI_COMM_WORLD);
    }
  }

  void meet_neighbours() {
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &neighbour);
    int neighbours = 0;
    MPI_Comm_size(machine, &neighbours);
    cpu_set_t allowed[4] = {};
    sched_getaffinity(0, sizeof allowed, allowed);
    const std::uint64_t mine = detail::checksum(std::as_bytes(std::span(allowed)));
    std::vector<std::uint64_t> masks(neighbours);
    MPI_Allgather(&mine, 1, MPI_UINT64_T, masks.data(), 1, MPI_UINT64_T, machine);
    cpu_sharers = static_cast<int>(std::ranges::count(masks, mine));
    MPI_Comm_free(&machine);
  }
};

// Under the launcher of another MPI, each process finds itself alone and would do the whole job.
Ending check_count(const World& world) {
  const char* name = count_variable();
  if (name == nullptr || setting(name) == std::to_string(world.count)) return {};
  return {1, detail::join("the launcher started ", setting(name), " ranks (", name, "), but MPI's world has ",
                          world.count,
                          "; use the launcher of the MPI that onefold was built with, or set ONEFOLD_MPI=0 "
                          "for separate runs")};
}

}  // namespace

int run_on_ranks(const std::function<Ending(const detail::Ranks&)>& work,
                 const std::function<void(const std::string&)>& report) {
  const World world;
  Ending ending = check_count(world);
  if (ending.status == 0) ending = work(world);
  const auto say = [&] {
    report(world.rank == 0 ? ending.message : detail::join(ending.message, " (on rank ", world.rank, ")"));
  };
  if (world.first_failure.status == 0) {
    world.call_roll(ending.status, [&] {
      say();
      MPI_Abort(MPI_COMM_WORLD, ending.status);
    });
  }
  if (world.first_failure.rank == world.rank) say();
  MPI_Finalize();
  return world.first_failure.status;
}

}  // namespace onefold::mpi
