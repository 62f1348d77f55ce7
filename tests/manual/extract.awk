# Makes a test of each code block of one language in the pages that it reads.
#
#   awk -v language=cpp -v side=Cpu -v out=FILE -f extract.awk PAGE...
BEGIN { print "#include \"manual/scene.hpp\"\nnamespace onefold::testing {" >out }

$0 == "```" language {
  name = FILENAME
  sub(/.*\//, "", name)
  gsub(/[^A-Za-z]|md$/, "", name)
  name = name "Line" FNR
  inside = 1
  types = statements = ""
  next
}

inside && $0 == "```" {
  inside = 0
  print types "struct " name " : " side "Scene {\nvoid run() {\n" statements "}\n};" >out
  print "TEST(ManualOn" side ", " name ") { try_example<" name ">(); }" >out
}

# The scene has the headers. A kernel cannot be local to a function, nor take a type that is.
inside && !/^#include/ {
  line = "#line " FNR " \"" FILENAME "\"\n" $0 "\n"
  if (/^(struct|__global__) /) in_type = 1
  if (in_type) types = types line; else statements = statements line
  if (/^};?$/) in_type = 0
}

END { print "}" >out }
