// Lennard-Jones energy and forces on one thread, beside a plain cell list, as the atoms grow tenfold.
#include <malloc.h>

#include <cmath>
#include <ctime>
#include <numeric>

#include "cpu.hpp"
#include "points.hpp"

namespace {

using namespace onefold;
using Vec = std::array<double, 3>;

constexpr double kDensity = 0.8;
constexpr double kCutoff = 2.5;

// The textbook's: atoms sorted by cell, half of the neighbouring cells, Newton's third law, and plain sums.
class CellList {
 public:
  CellList(const std::vector<Vec>& atoms, double length)
      : length_(length),
        side_(static_cast<int>(length / kCutoff)),
        starts_((side_ * side_ * side_) + 2),
        order_(atoms.size()),
        x_(atoms.size()),
        g_(atoms.size()) {
    const auto cell_of = [&](const Vec& atom) {
      int cell = 0;
      for (int k = 2; k >= 0; --k) cell = (cell * side_) + static_cast<int>(atom[k] / length * side_);
      return cell;
    };
    for (const Vec& atom : atoms) ++starts_[cell_of(atom) + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (int atom = 0; atom < std::ssize(atoms); ++atom) {
      const int at = starts_[cell_of(atoms[atom]) + 1]++;
      order_[at] = atom;
      x_[at] = atoms[atom];
    }
  }

  double energy(std::vector<Vec>& gradient) {
    double total = 0;
    for (int cell = 0; cell < side_ * side_ * side_; ++cell) {
      for (int step = 13; step < 27; ++step) {
        int other = 0;
        Vec shift{};
        for (int k = 0, stride = 1, code = step; k < 3; ++k, stride *= side_, code /= 3) {
          const int at = (cell / stride % side_) + (code % 3) - 1;
          shift[k] = at < 0 ? -length_ : (at == side_ ? length_ : 0);
          other += (at + side_) % side_ * stride;
        }
        total += add_cells(cell, other, shift);
      }
    }
    for (std::size_t at = 0; at < order_.size(); ++at) gradient[order_[at]] = g_[at];
    return total;
  }

 private:
  double add_cells(int cell, int other, const Vec& shift) {
    double total = 0;
    for (int i = starts_[cell]; i < starts_[cell + 1]; ++i) {
      const Vec own = {x_[i][0] - shift[0], x_[i][1] - shift[1], x_[i][2] - shift[2]};
      Vec sum{};
      for (int j = cell == other ? i + 1 : starts_[other]; j < starts_[other + 1]; ++j) {
        const Vec d = {own[0] - x_[j][0], own[1] - x_[j][1], own[2] - x_[j][2]};
        const double square = (d[0] * d[0]) + (d[1] * d[1]) + (d[2] * d[2]);
        if (square > kCutoff * kCutoff) continue;
        const double second = 1 / square;
        const double sixth = second * second * second;
        const double slope = 24 * second * sixth * (1 - (2 * sixth));
        total += 4 * sixth * (sixth - 1);
        for (int k = 0; k < 3; ++k) {
          sum[k] += slope * d[k];
          g_[j][k] -= slope * d[k];
        }
      }
      for (int k = 0; k < 3; ++k) g_[i][k] += sum[k];
    }
    return total;
  }

  double length_;
  int side_;
  std::vector<int> starts_;
  std::vector<int> order_;
  std::vector<Vec> x_;
  std::vector<Vec> g_;
};

double processor_seconds(const bench::Contender& run) {
  const std::clock_t start = std::clock();
  run();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

double bytes_in_use() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

}  // namespace

int main() {
  using bench::fixed;
  const bench::Table table(
      "pair-forces", bench::cpu_caption() + " One thread, float64; the median of its processor time.",
      {"Atoms", "onefold, ms", "Cell list, ms", "Ratio", "Time over the last row's", "Bytes an atom"});
  double before = 0;
  for (const int side : {22, 47, 102}) {
    const double length = side / std::cbrt(kDensity);
    const std::vector<Vec> atoms = bench::fluid(side * side * side, length);
    const auto job = pairs(atoms, metric::periodic({length, length, length})).threads(1);
    const KernelOptions options{.cutoff = kCutoff, .gradient = true};
    double energies[2] = {};
    std::vector<Vec> gradient(atoms.size());
    const std::vector<double> seconds =
        bench::race({[&] { energies[0] = job.kernel_sum(kernel::lennard_jones, options).sum; },
                     [&] { energies[1] = CellList(atoms, length).energy(gradient); }},
                    side < 100 ? 15 : 5, processor_seconds);
    if (std::abs(energies[0] - energies[1]) > 1e-9 * std::abs(energies[0]))
      throw Error("the two energies differ");
    const double idle = bytes_in_use();
    double most = idle;
    job.progress([&](auto, auto) { most = std::max(most, bytes_in_use()); })
        .kernel_sum(kernel::lennard_jones, options);
    table.row({bench::join(atoms.size()), fixed(seconds[0] * 1e3, 1), fixed(seconds[1] * 1e3, 1),
               fixed(seconds[0] / seconds[1], 2), before > 0 ? fixed(seconds[0] / before, 1) : "",
               fixed((most - idle) / static_cast<double>(atoms.size()), 0)});
    before = seconds[0];
  }
}
