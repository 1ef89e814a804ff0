#include <algorithm>
#include <string>

struct Base {
    struct Options {};
    std::string name() const { return "base"; }
};
struct Other {};
struct Derived : Base {
    int size, count;
    explicit Derived(int size) : size(size), count(size) {}
    double scale(double factor, int offset) const { return size * factor + offset; }
    static Derived make(int size) { return Derived(size); }
};
struct Handle {
    void close() {}
};
enum class Color { RED = 1, GREEN = 2 };

inline int add(int a, int b, bool clamp) { return clamp ? std::min(a + b, 10) : a + b; }
inline std::string first(const std::string &text) { return text.substr(0, 1); }
inline std::string to_text(int number) { return std::to_string(number); }
inline int to_number(const std::string &text, int base) { return std::stoi(text, nullptr, base); }
