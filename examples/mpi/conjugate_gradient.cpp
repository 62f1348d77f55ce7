// Solves A x = b by conjugate gradients, with the rows shared among the ranks. Its dot products are exact, so
// any number of ranks takes the same steps to the same bits.
//
//   mpirun -n 3 mpi_conjugate_gradient
#include <cstdio>
#include <onefold/mpi.hpp>
#include <vector>

using Vector = std::vector<double>;

double dot(const Vector& x, const Vector& y) {
  return onefold::all_reduce(onefold::Accumulator<double>().add_products(x, y)).value();
}

// A has 2.01 on its diagonal and -1 beside it, so each end of `p` needs a value from the next rank.
Vector times_a(Vector p, int rank, int ranks) {
  const int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int right = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  const std::size_t n = p.size();
  p.insert(p.begin(), 0);
  p.push_back(0);
  MPI_Sendrecv(&p[1], 1, MPI_DOUBLE, left, 0, &p[n + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(&p[n], 1, MPI_DOUBLE, right, 0, &p[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  Vector product(n);
  for (std::size_t i = 0; i < n; ++i) product[i] = (2.01 * p[i + 1]) - p[i] - p[i + 2];
  return product;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  constexpr int kRows = 10'000;
  Vector r;  // the residual starts as b
  for (int row = kRows * rank / ranks; row < kRows * (rank + 1) / ranks; ++row)
    r.push_back(1.0 / (1 + (row % 97)));
  Vector x(r.size());
  Vector p = r;

  int steps = 0;
  double rr = dot(r, r);
  for (; rr > 1e-20; ++steps) {
    const Vector ap = times_a(p, rank, ranks);
    const double alpha = rr / dot(p, ap);
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] += alpha * p[i];
      r[i] -= alpha * ap[i];
    }
    const double before = rr;
    rr = dot(r, r);
    for (std::size_t i = 0; i < x.size(); ++i) p[i] = r[i] + (rr / before * p[i]);
  }

  const double xx = dot(x, x);
  if (rank == 0) std::printf("%d steps, r.r = %.17g, x.x = %.17g\n", steps, rr, xx);
  MPI_Finalize();
}
