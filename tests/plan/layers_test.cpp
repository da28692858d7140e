#include <doctest/doctest.h>

#include <filesystem>
#include <string>

#include "cli/files.hpp"

namespace hipkiln {
namespace {

TEST_CASE("plan/ includes neither emit/ nor what joins the two") {
  int files = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(PLAN_FOLDER)) {
    if (!file.is_regular_file()) continue;
    ++files;
    const std::string text = cli::read_file(file);
    for (const char* header : {"\"generator/emit/", "\"generator/make_schedule.hpp", "#include \"../"})
      CHECK_MESSAGE(text.find(header) == std::string::npos, file.path().string(), " has ",
                    std::string(header));
  }
  CHECK(files > 0);
}

TEST_CASE("the interpreter includes nothing that comes after the graph") {
  int files = 0;
  for (const auto& file : std::filesystem::directory_iterator(PLAN_FOLDER "/../../runtime/reference")) {
    ++files;
    const std::string text = cli::read_file(file);
    for (const std::string folder : {"lower", "ir", "plan", "emit"})
      CHECK_MESSAGE(text.find("\"generator/" + folder + "/") == std::string::npos, file.path().string(),
                    " has ", folder);
  }
  CHECK(files > 0);
}

}  // namespace
}  // namespace hipkiln
