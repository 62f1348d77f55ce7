// Run under mpirun, with "cuda" for cells on a GPU. Each rank compares all_reduce of the ranks' shares with
// the sum that it makes of all terms alone, and prints what differs.
#include <cmath>
#include <iostream>
#include <onefold/mpi.hpp>

#include "accumulator/placed.hpp"

namespace onefold::testing {
namespace {

int rank = 0;
int ranks = 0;

void expect(bool holds, const char* what, int kind = 0) {
  if (!holds) std::cout << "rank " << rank << ": " << what << ' ' << kind << '\n';
}

template <class T>
bool have_same_bits(const Accumulators<T>& a, const Accumulators<T>& b) {
  const auto first = a.template values<double>();
  return std::memcmp(first.data(), b.template values<double>().data(), 8 * first.size()) == 0;
}

// Each term is added so often that words wrap, and their sum over the ranks too.
template <class T>
void compare(Device device, Kind kind, std::size_t size, std::int64_t times) {
  Random random(static_cast<int>(kind));
  const std::vector<T> terms = values_of<T>(kind, 200, random);
  std::vector<int> indices;
  std::vector<T> own_terms;
  std::vector<int> own_indices;
  for (const T term : terms) {
    indices.push_back(static_cast<int>(size - 1 - (random() % size)));
    if (static_cast<int>(random() % ranks) != rank) continue;
    own_terms.push_back(term);
    own_indices.push_back(indices.back());
  }
  Accumulators<T> whole(size);
  Accumulators<T> mine(size, device);
  deposit(whole, terms, indices, times);
  deposit(mine, own_terms, own_indices, times);
  all_reduce(mine);
  expect(have_same_bits(mine, whole), "cells of kind", static_cast<int>(kind));
  mine.clear();
  expect(have_same_bits(mine, Accumulators<T>(size)), "cleared cells of kind", static_cast<int>(kind));

  const auto own = add_up(Way::one_thread, {device.is_gpu()}, own_terms, own_terms, times).sum.add(own_terms);
  const auto all = add_up(Way::one_thread, {false}, terms, terms, times).sum.add(terms);
  expect(bits_of(all_reduce(own).template value<double>()) == bits_of(all.template value<double>()),
         "sum of kind", static_cast<int>(kind));
  expect(bits_of(all_reduce(Accumulator<T>().add(own_terms)).template value<double>()) ==
             bits_of(Accumulator<T>().add(terms).template value<double>()),
         "plain sum of kind", static_cast<int>(kind));
}

template <class Call>
bool throws(const Call& call) {
  return message_of<ArgumentError>(call) != message_of<ArgumentError>([] {});
}

void compare_all(Device device) {
  for (const Kind kind : all_kinds()) {
    compare<float>(device, kind, 3, 300);
    compare<double>(device, kind, 3, 300);
  }
  compare<std::int64_t>(device, Kind::huge, 3, 300);
  compare<float>(device, Kind::positive, (1 << 20) + 100'000, 1);

  const bool is_last = rank + 1 == ranks;
  Accumulators<float> unlike(is_last ? 2 : 1, device);
  expect(throws([&] { all_reduce(unlike); }) == (ranks > 1), "unlike sizes");
  Accumulators<float> ranged(1, device, {1, is_last ? 3.0 : 2.0});
  expect(throws([&] { all_reduce(ranged); }) == (ranks > 1), "unlike ranges");
  for (const int index : {0, 1}) {
    Accumulators<float> cell(1, device, {1, 2});
    if (is_last) deposit(cell, {5.0F}, {index});
    all_reduce(cell);
    expect(throws([&] { cell.values(); }), "one rank's fault", index);
  }
}

}  // namespace
}  // namespace onefold::testing

int main(int argc, char** argv) {
  using namespace onefold::testing;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  compare_all(argc > 1 && std::string(argv[1]) == "cuda" ? onefold::Device::cuda() : onefold::Device::cpu());
  if (rank == 0) std::cout << "compared\n";
  MPI_Finalize();
}
