// Which leaves meet. A task takes a tile of rows through one part of the columns, which is a subtree.
#pragma once

#include "pairs/space.hpp"

namespace onefold::detail {

enum class Pairing : uint8_t {
  all,
  others,          // all but a point with itself
  later_position,  // each pair of one tree once, either way round: every distance is symmetric to the bit
  later_index,     // i < j
};

struct Task {
  int64_t frame;
  int64_t leaf;  // the tile's first
  int64_t part;
  int64_t round;  // the tasks of one round have different rows
};

struct PairTasks {
  PointTree rows;
  PointTree columns;
  MetricPlan metric;
  Space space;
  Pairing pairing = Pairing::all;
  bool prune = false;  // both trees are sorted, and far nodes are skipped
  int tile_leaves = 1;
  int part_level = 0;

  ONEFOLD_INLINE int64_t tiles() const { return divide_up<int64_t>(rows.leaves, tile_leaves); }
  ONEFOLD_INLINE int64_t parts() const { return columns.nodes_at(part_level); }
  ONEFOLD_INLINE int64_t tasks_in_round() const { return rows.frames * tiles(); }
  ONEFOLD_INLINE int64_t count() const { return tasks_in_round() * parts(); }

  // Tiles alternate between the two ends, and each starts at another part, so that the work of a triangle
  // is spread evenly over the tasks' numbers.
  ONEFOLD_INLINE Task task(int64_t number) const {
    const int64_t round = number / tasks_in_round();
    const int64_t within = number - (round * tasks_in_round());
    const int64_t turn = within % tiles();
    const int64_t tile = turn % 2 == 0 ? turn / 2 : tiles() - 1 - (turn / 2);
    return {within / tiles(), tile * tile_leaves, (round + (turn / 2)) % parts(), round};
  }

  // What allows() compares.
  ONEFOLD_INLINE uint32_t key(int64_t position, uint32_t index) const {
    return pairing == Pairing::later_position ? static_cast<uint32_t>(position) : index;
  }

  ONEFOLD_INLINE bool allows(uint32_t row_key, uint32_t column_key) const {
    return pairing == Pairing::all ||
           (pairing == Pairing::others ? row_key != column_key : row_key < column_key);
  }

  // Whether the task's rows pair with all the points of a leaf that it visits.
  ONEFOLD_INLINE bool allows_all(const Task& task, int64_t leaf) const {
    if (pairing == Pairing::all) return true;
    if (pairing == Pairing::later_position) return leaf >= task.leaf + tile_leaves;
    if (rows.sorted()) return false;
    // Indices then rise with positions, so the ends of the two ranges decide.
    const int64_t start = rows.first_position(task.frame, 0);
    const int64_t last = start + lesser((task.leaf + tile_leaves) << kLogLeaf, rows.count) - 1;
    const int64_t first_column = columns.first_position(task.frame, leaf);
    return rows.indices[last] < columns.indices[first_column] ||
           (pairing == Pairing::others &&
            rows.indices[start + (task.leaf << kLogLeaf)] > last_index(task, leaf));
  }

  // False for most tasks when pruning, which then need not prepare their rows.
  template <class Near>
  ONEFOLD_INLINE bool has_work(const Task& task, Near near) const {
    if (pairing == Pairing::later_position && ((task.part + 1) << part_level) <= task.leaf) return false;
    return !prune || near(columns.node(task.frame, part_level, task.part));
  }

  // Calls `visit(leaf)` for each leaf of columns that may hold a pair. When pruning, `near(bounds)` says
  // whether a row needs a node.
  //
  // The tree is walked depth first with no stack, which a GPU would keep in slow memory: a bit of `pending`
  // stands for the right sibling of the node's ancestor at that level. Both ways share one loop so that
  // `visit`, which is most of a kernel, is inlined once.
  template <class Near, class Visit>
  ONEFOLD_INLINE void each_leaf(const Task& task, Near near, Visit visit) const {
    const int64_t from = greater(task.part << part_level, pairing == Pairing::later_position ? task.leaf : 0);
    const int64_t end = lesser((task.part + 1) << part_level, columns.leaves);
    int level = prune ? part_level : 0;
    int64_t node = prune ? task.part : from;
    uint32_t pending = 0;  // the levels at which a sibling waits
    while (prune || node < end) {
      // A node's leaves must overlap [from, end).
      const bool enter = prune ? (node << level) < end && ((node + 1) << level) > from &&
                                     near(columns.node(task.frame, level, node))
                               : !is_behind(task, node);
      if (enter && level > 0) {
        pending |= 1U << --level;
        node *= 2;
        continue;
      }
      if (enter) visit(node);
      if (!prune) {
        ++node;
        continue;
      }
      if (pending == 0) return;
      // On to the lowest sibling that waits.
      const int up = 63 - leading_zeros(pending & -pending);
      pending &= pending - 1;
      node = (node >> (up - level)) ^ 1;
      level = up;
    }
  }

 private:
  ONEFOLD_INLINE uint32_t last_index(const Task& task, int64_t leaf) const {
    return columns.indices[columns.first_position(task.frame, leaf) + kLeaf - 1];
  }

  // Whether no column of the leaf comes after the task's first row.
  ONEFOLD_INLINE bool is_behind(const Task& task, int64_t leaf) const {
    return pairing == Pairing::later_index && !rows.sorted() &&
           last_index(task, leaf) <= rows.indices[rows.first_position(task.frame, task.leaf)];
  }
};

}  // namespace onefold::detail
