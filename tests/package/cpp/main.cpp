extern "C" int check_softmax();

int main() { return check_softmax(); }
