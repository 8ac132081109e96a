# Writes OUTPUT, a C++ file with the text of each of HEADERS (paths under ROOT), for NVRTC.
set(entries "")
foreach(header IN LISTS HEADERS)
  file(READ "${ROOT}/${header}" text)
  string(APPEND entries "      {\"${header}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"targets/cuda/compile/embedded_headers.h\"

std::span<const ext::cuda::EmbeddedHeader> ext::cuda::embedded_headers() {
  static constexpr EmbeddedHeader kHeaders[] = {
${entries}  };
  return kHeaders;
}
")
