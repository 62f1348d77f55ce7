// Each rank has a part of one array, and gets the deposit, the statistics and the histogram of the whole:
// the same bits with any number of ranks.
//
//   mpirun -n 4 mpi_all_reduce
#include <cstdio>
#include <onefold/mpi.hpp>
#include <onefold/onefold.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  // Ones between 1e100 and -1e100: a sum in doubles would lose them all.
  constexpr int kCount = 1000;
  std::vector<double> part;
  for (int k = kCount * rank / ranks; k < kCount * (rank + 1) / ranks; ++k)
    part.push_back(k == 0 ? 1e100 : (k == kCount - 1 ? -1e100 : 1));

  onefold::Accumulators<double> grid(2);
  for (const double value : part) grid.ref()[value == 1 ? 0 : 1] += value;

  onefold::all_reduce(grid);
  const auto whole = onefold::all_reduce(onefold::Summary<double>().add(part)).result();
  const auto bins =
      onefold::all_reduce(onefold::histogram(part, onefold::even_bins(2, whole.min, whole.max)));
  if (rank == 0) {
    std::printf("sum %g, least at %ld, counts %ld and %ld\n", whole.sum, whole.argmin, bins.counts[0],
                bins.counts[1]);
    const std::vector<double> cells = grid.values();
    std::printf("cells %g and %g\n", cells[0], cells[1]);
  }

  // The same for each column of the ranks' rows.
  const std::vector<double> row = {part.front(), part.back()};
  onefold::Summaries<double> columns(onefold::axes(0));
  const auto ends = onefold::all_reduce(columns.add(onefold::view(row, {1, 2}))).result();
  if (rank == ranks - 1)
    std::fprintf(stderr, "%ld rows, the least end in row %ld\n", ends.count[1], ends.argmin[1]);

  // A mismatch throws on every rank.
  try {
    const onefold::Shape shape = {rank == 1 ? 2 : 1, -1};
    static_cast<void>(
        onefold::all_reduce(onefold::Summaries<double>(onefold::axes(0)).add(onefold::view(row, shape))));
  } catch (const onefold::ArgumentError& error) {
    if (rank == ranks - 1) std::fprintf(stderr, "%s\n", error.what());
  }

  // Without a common range, each rank would choose its own edges.
  try {
    static_cast<void>(onefold::all_reduce(onefold::histogram(part, 2)));
  } catch (const onefold::ArgumentError& error) {
    if (rank == ranks - 1) std::fprintf(stderr, "%s\n", error.what());
  }
  MPI_Finalize();
}
