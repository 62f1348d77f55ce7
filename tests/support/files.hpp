// Temporary files, the reference data, and the programs that were built beside the tests.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace onefold::testing {

class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  std::string path(const std::string& name) const { return root_ / name; }

  // Returns the path.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::filesystem::path root_;
};

std::string read_file(const std::filesystem::path& path);

// A .npy file's bytes. `shape` is the inside of the tuple.
std::string npy_bytes(const std::string& descr, const std::string& shape, std::string_view data,
                      bool fortran_order = false, int version = 1);

template <class T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

// Other people's data sets stay outside the project: in ONEFOLD_REFERENCE_DATA, or else ../shared/data.
std::filesystem::path reference_data(const std::string& folder);

#define SKIP_WITHOUT_REFERENCE_DATA(folder) \
  if (!std::filesystem::exists(reference_data(folder))) GTEST_SKIP() << reference_data(folder) << " is absent"

using Row = std::map<std::string, std::string>;
std::vector<Row> read_tsv(const std::filesystem::path& path);

struct Outcome {
  int status;  // the exit status, or minus the signal
  std::string out;
  std::string err;
  long peak_kib;

  // Of "name value" lines.
  Row fields() const;
};

// A program from the tests' own folder, or one named by its full path.
class Process {
 public:
  Process(const std::string& program, std::vector<std::string> arguments);
  pid_t id() const { return id_; }
  Outcome wait();

 private:
  TempDir streams_;
  pid_t id_ = 0;
};

std::string program_path(const std::string& program);

inline Outcome run_cli(std::vector<std::string> arguments) {
  return Process("onefold", std::move(arguments)).wait();
}

}  // namespace onefold::testing
