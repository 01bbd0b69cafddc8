# Turns the C++ blocks of Markdown files into one source file.
/^```cpp$/ { inside = 1; opened = 0; next }
!inside { next }
/^```$/ { inside = 0; if (opened) print "}"; next }
!opened && !/^(#|$)/ {
  opened = 1
  printf "namespace snippet%d {\n#line %d \"%s\"\n", ++count, FNR, FILENAME
}
{ print }
