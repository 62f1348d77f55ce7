// onefold pairs with kernels, molecules, images, frames and directions.
#include "support/files.hpp"
#include "support/pair_jobs.hpp"

namespace onefold::testing {
namespace {

class PairPhysicsCommand : public ::testing::Test {
 protected:
  Outcome run(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"pairs", points});
    return run_cli(std::move(arguments));
  }

  TempDir dir;
  std::string points = dir.write("atoms.csv", "x,y,q,m\n0,0,1,7\n2,0,-3,7\n1,,1,8\n0,4,2,8\n");
};

TEST_F(PairPhysicsCommand, AKernelsSumsAndGradient) {
  const auto coulomb = [&](std::vector<std::string> more) {
    more.insert(more.end(), {"--columns", "x,y", "--kernel", "coulomb", "--weights", "q", "--cutoff", "4"});
    return run(more);
  };
  EXPECT_EQ(coulomb({}).out, "-1.0\n");
  EXPECT_EQ(coulomb({"--exclude", "m", "--width", "2", "--json"}).out, "{\"sum\": 1.0}\n");
  EXPECT_EQ(coulomb({"--per-row", "--gradient", "--csv"}).out,
            "i,sum,gradient_0,gradient_1\n0,-1.0,-0.75,0.125\n1,-1.5,0.75,0.0\n3,0.5,0.0,-0.125\n");
  EXPECT_TRUE(contains(coulomb({"--gradient"}).err, "the sum is -1.0"));
  EXPECT_TRUE(contains(coulomb({"--gradient", "--json"}).out,
                       R"({"sum": -1.0, "gradient": [[-0.75, 0.125], [0.75, 0.0], [)"));
  const std::string out = dir.path("forces.npy");
  EXPECT_EQ(coulomb({"--gradient", "--out", out}).status, 0);
  EXPECT_TRUE(contains(read_file(out), "'shape': (4, 2)"));
  EXPECT_TRUE(contains(run({"--sum", "--cutoff", "1"}).err, "need --kernel"));
  EXPECT_TRUE(contains(run({"--mean", "--kernel", "sinc"}).err, "do not go together"));
}

TEST_F(PairPhysicsCommand, FramesImagesAndAngles) {
  points = dir.write("frames.npy", npy_bytes("<f4", "2, 2, 1", bytes_of<float>({0, 1, 0, 3})));
  EXPECT_EQ(run({"--edges", "0,2,4", "--per-frame", "--csv"}).out,
            "frame,low,high,count\n0,0.0,2.0,1\n0,2.0,4.0,0\n1,0.0,2.0,0\n1,2.0,4.0,1\n");
  EXPECT_EQ(run({"--within", "2", "--count", "--per-frame", "--box", "inf"}).out, "0 1\n1 0\n");
  points = dir.write("atom.npy", npy_bytes("<f4", "1, 3", bytes_of<float>({0, 0, 0})));
  EXPECT_EQ(run({"--within", "1.1", "--count", "--box", "1,1,1,60,60,60", "--images", "all"}).out, "6\n");
}

TEST_F(PairPhysicsCommand, AVariogramAlongADirection) {
  EXPECT_EQ(run({"--columns", "x,y", "--edges", "0,9", "--variogram", "q", "--direction", "0,1",
                 "--tolerance", "5"})
                .out,
            "# low high count semivariance\n0.0 9.0 1 0.5\n");
  EXPECT_TRUE(contains(run({"--edges", "0,9", "--direction", "0,1"}).err, "need --variogram"));
}

}  // namespace
}  // namespace onefold::testing
