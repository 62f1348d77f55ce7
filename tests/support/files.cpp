#include "support/files.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

namespace onefold::testing {

namespace fs = std::filesystem;

TempDir::TempDir() {
  std::string pattern = fs::temp_directory_path() / "onefold-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  root_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string TempDir::write(const std::string& name, std::string_view content) const {
  std::ofstream(path(name), std::ios::binary) << content;
  return path(name);
}

std::string read_file(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

std::string npy_bytes(const std::string& descr, const std::string& shape, std::string_view data,
                      bool fortran_order, int version) {
  std::string dict = "{'descr': '" + descr + "', 'fortran_order': " + (fortran_order ? "True" : "False") +
                     ", 'shape': (" + shape + "), }";
  const std::size_t prefix = version == 1 ? 10 : 12;
  dict.append(63 - ((prefix + dict.size()) % 64), ' ').push_back('\n');
  std::string bytes = "\x93NUMPY";
  bytes +=
      {static_cast<char>(version), 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)};
  bytes.resize(prefix);
  return bytes.append(dict).append(data);
}

fs::path reference_data(const std::string& folder) {
  const char* root = std::getenv("ONEFOLD_REFERENCE_DATA");
  return fs::path(root != nullptr ? root : "../shared/data") / folder;
}

std::vector<Row> read_tsv(const fs::path& path) {
  std::ifstream file(path);
  std::vector<std::string> names;
  std::vector<Row> rows;
  for (std::string line; std::getline(file, line);) {
    std::istringstream cells(line);
    std::vector<std::string> values;
    for (std::string cell; std::getline(cells, cell, '\t');) values.push_back(cell);
    if (names.empty()) {
      names = values;
      continue;
    }
    Row& row = rows.emplace_back();
    for (std::size_t k = 0; k < values.size(); ++k) row[names.at(k)] = values[k];
  }
  return rows;
}

Row Outcome::fields() const {
  Row row;
  std::istringstream lines(out);
  for (std::string name; lines >> name >> std::ws;) std::getline(lines, row[name]);
  return row;
}

std::string program_path(const std::string& program) {
  return fs::read_symlink("/proc/self/exe").parent_path() / program;
}

Process::Process(const std::string& program, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), program_path(program));
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, streams_.path("out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, 2, streams_.path("err").c_str(), O_WRONLY | O_CREAT, 0600);
  const int error = posix_spawn(&id_, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot start " + arguments[0]);
}

Outcome Process::wait() {
  int status = 0;
  rusage usage{};
  wait4(id_, &status, 0, &usage);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(streams_.path("out")),
          read_file(streams_.path("err")), usage.ru_maxrss};
}

}  // namespace onefold::testing
