// The bounds of each line, and for a covariance its centre and its sums.
#include <bit>

#include "cuda/matmul/teams.cuh"

namespace onefold::cuda {
namespace {

// How blocks share the lines of one side: a group of lines, and a piece of the depth, for each.
struct SidePlan {
  int64_t lines = 0;  // of all batches
  int items = 1;
  int run = 1;
  int groups = 0;
  int pieces = 1;
  int64_t piece = 0;

  __host__ __device__ int blocks() const { return groups * pieces; }
  __host__ __device__ int states() const { return pieces > 1 ? blocks() * items : 0; }
};

struct SurveyJob {
  Panel panel;
  SidePlan sides[2];
  void* states;
  unsigned* arrivals;
};

SidePlan plan_side(const Panel& panel, const Side& side, int resident) {
  SidePlan plan{panel.batches * side.count};
  const auto ceiling = [](int64_t count, int most) {
    return static_cast<int>(
        std::bit_ceil(static_cast<unsigned>(greater<int64_t>(lesser<int64_t>(count, most), 1))));
  };
  plan.run = side.lies_along_lines ? ceiling(panel.depth / 8, kWarp) : 1;
  const int least_lanes = side.lies_along_lines ? plan.run : ceiling(panel.depth / 8, 4);
  plan.items = ceiling(plan.lines, kTeamThreads / least_lanes);
  plan.groups = static_cast<int>(divide_up<int64_t>(plan.lines, plan.items));
  const int64_t least_piece = 32 * kTeamThreads / plan.items;
  const int blocks = lesser(2 * resident, kArrivalCounters / 2);
  plan.pieces =
      static_cast<int>(greater<int64_t>(lesser<int64_t>(blocks / plan.groups, panel.depth / least_piece), 1));
  plan.piece = divide_up<int64_t>(divide_up<int64_t>(panel.depth, plan.pieces), kWarp) * kWarp;
  return plan;
}

// A covariance has one batch.
__global__ void centre_kernel(const __grid_constant__ Panel panel) {
  const int64_t number = thread_in_grid();
  if (number >= panel.lines_in_batch()) return;
  const bool of_columns = number >= panel.rows.count;
  const int64_t offset = panel.line_offset(of_columns, 0, number - (of_columns ? panel.rows.count : 0));
  panel.centres[number] = centre_of(panel.side(of_columns), offset, panel.depth);
}

template <class Survey>
__global__ void __launch_bounds__(kTeamThreads) survey_kernel(const __grid_constant__ SurveyJob job) {
  const Panel& panel = job.panel;
  const bool of_columns = static_cast<int>(blockIdx.x) >= job.sides[0].blocks();
  const SidePlan& plan = job.sides[of_columns ? 1 : 0];
  const Side side = panel.side(of_columns);
  const int block = static_cast<int>(blockIdx.x) - (of_columns ? job.sides[0].blocks() : 0);
  const int group = block % plan.groups;
  const int piece = block / plan.groups;
  const DepthTeam team(plan.items, plan.run);
  const int mine = (group * team.items) + team.item;
  const int batch = mine / static_cast<int>(side.count);
  const int64_t line = mine - (batch * side.count);
  const int64_t number = panel.line_number(of_columns, batch, line);
  const int64_t first = piece * plan.piece;
  const int64_t end = lesser(first + plan.piece, panel.depth);

  Survey survey;
  if (mine < plan.lines) {
    const int64_t offset = panel.line_offset(of_columns, batch, line);
    constexpr bool kCentred = std::is_same_v<Survey, CentredSurvey<double>>;
    const double centre = kCentred ? panel.centres[number] : 0;
    const bool weighted = kCentred && panel.is_weighted();
    with_common_types(side.type, weighted ? DType::boolean : side.type, [&]<class T>() {
      constexpr bool kAny = std::is_void_v<T>;
      // Of a type that depends on T, or nvcc 12.0 would check the branch that is discarded.
      std::conditional_t<kAny, Survey, Survey>& own = survey;
      team.walk<kCentred ? (kAny ? 1 : 4) : 8>(
          first, end, [&](int64_t k) { return element_of<T>(side, offset + (k * side.step)); },
          [&](int64_t k, double x) {
            if constexpr (kCentred) {
              if (!kAny || !weighted) return own.add(panel, side, x, centre);
              own.add_weighted(panel, of_columns, x, centre, panel.frequencies.weight(k),
                               panel.reliabilities.weight(k));
            } else {
              own.add(x);
            }
          });
    });
  }
  Survey* states = static_cast<Survey*>(job.states) + (of_columns ? job.sides[0].states() : 0);
  unsigned* arrivals = job.arrivals + (of_columns ? kArrivalCounters / 2 : 0);
  const int shared_group = plan.pieces > 1 ? group : 0;
  if (team.merge_pieces(survey, piece, plan.pieces, states + (shared_group * plan.pieces * team.items),
                        arrivals[shared_group]) &&
      team.lane == 0 && mine < plan.lines) {
    panel.put_survey(number, survey);
  }
}

template <class Survey>
void launch_survey(const Panel& panel, bool with_columns, unsigned* arrivals, cudaStream_t stream) {
  const Kernel<SurveyJob> kernel(survey_kernel<Survey>, kTeamThreads / kWarp);
  SurveyJob job{panel, {plan_side(panel, panel.rows, kernel.resident_blocks())}, nullptr, arrivals};
  if (with_columns && panel.has_own_columns())
    job.sides[1] = plan_side(panel, panel.columns, kernel.resident_blocks());
  const Scratch<Survey> states(job.sides[0].states() + job.sides[1].states(), stream);
  job.states = states.data();
  kernel.launch(job.sides[0].blocks() + job.sides[1].blocks(), job, stream);
}

}  // namespace

void survey(const Panel& panel, bool with_columns, unsigned* arrivals, cudaStream_t stream) {
  if (!panel.is_centred()) return launch_survey<LineSurvey<double>>(panel, with_columns, arrivals, stream);
  Kernel<Panel>(centre_kernel, 1).launch(divide_up<int64_t>(panel.lines_in_batch(), kWarp), panel, stream);
  launch_survey<CentredSurvey<double>>(panel, with_columns, arrivals, stream);
}

}  // namespace onefold::cuda
