// Unusual but valid spellings, which nvcc compiles. Each case starts at its name, and is compiled by
// itself, after the standard headers and before a main(). Its kernel writes the last line's value.

// Case: type clash
struct Data { std::vector<int> v; };
namespace dev { struct Data { int n; }; }
// 42 == dev::Data{42}.n

// Case: typedef const
typedef const int cint;
cint n = 42;
// 42 == n

// Case: device keyword in a branch that is off
#ifdef ON_GPU
__device__
#endif
int a() { return puts(""); }
// 42 == 42

// Case: macro renames
#define real_sum sum_f32
constexpr int real_sum(int a) { return a; }
#define CAT_(a, b) a##b
#define CAT(a, b) CAT_(a, b)
struct CAT(Vec, 3) { int n; };
// 42 == sum_f32(40) + Vec3{2}.n

// Case: namespace opened in each branch
#ifdef OLD
namespace v1 {
#else
namespace v2 {
int host() { return puts(""); }
#endif
const int n = 42;
}
// 42 == v2::n

// Case: constexpr overload host
constexpr int len(int x) { return x; }
constexpr int len(std::string_view s) { return s.size(); }
// 42 == len(42)

// Case: class static host
struct C { int n; static const std::string name; using List = std::vector<int>; static List all(); };
// 42 == C{42}.n

// Case: class nested host
struct C { int n; struct Log { std::string text; }; friend class std::hash<C>; };
// 42 == C{42}.n

// Case: function name like an attribute
int __helper__(int x) { return puts(""); }
constexpr int __two__(int x) { return 2 * x; }
// 42 == __two__(21)

// Case: variable name like a misspelt keyword
int _device = 0;
void use_(int global_) {}
static int __device = 1;
// 42 == 42

// Case: digraphs
void h() <% puts(""); %>
// 42 == 42

// Case: splice
__dev\
ice__ int a() { return 42; }
// 42 == a()

// Case: static assert host
static_assert(sizeof(std::mutex) > 1, "");
static_assert(std::is_trivially_copyable<float4>::value, "");
// 42 == 42

// Case: class macro host method
#define VEC(n) struct n { int x; void print() const { std::cout << x; } };
VEC(V)
// 42 == V{42}.x

// Case: constexpr in macro
#define CF(n, v) constexpr int n(int x) { return x + v; }
CF(a, 2)
// 42 == a(40)

// Case: constexpr prototype with an unnamed parameter
struct P { int n; };
constexpr int get(P);
constexpr int get2(P* p);
constexpr int get(P p) { return p.n; }
constexpr int get2(P* p) { return 0; }
// 42 == get(P{42}) + get2(nullptr)

// Case: field host unused named
struct Stats { std::vector<float> all; };
__device__ int a() { struct Stats { int n; }; return Stats{42}.n; }
// 42 == a()

// Case: field named like host type
struct config { std::map<int, int> m; };
struct P { int config; };
// 42 == P{42}.config

// Case: enum named like host alias
using Fast = std::unordered_map<int, int>;
enum class Mode { Fast = 42 };
// 42 == int(Mode::Fast)

// Case: template parameter named like host alias
using T = std::complex<double>;
template <class T> __device__ T a(T x) { return x; }
// 42 == a(42)

// Case: loop named like host const
const size_t len = strlen("abc");
__device__ int a() { int s = 0; for (int len = 0; len < 42; ++len) ++s; return s; }
// 42 == a()

// Case: host specialization of shared template
template <class T> struct Size { static constexpr int v = 42; };
template <> struct Size<std::string> { static constexpr int v = 0; };
template <class T> struct Size<std::vector<T>> { static constexpr int v = 1; };
// 42 == Size<int>::v

// Case: host specialization for host struct
struct Log { std::string s; };
template <class T> struct Size { static constexpr int v = 42; };
template <> struct Size<Log> { static constexpr int v = 0; };
// 42 == Size<int>::v

// Case: trait with cublas
template <class T> struct Tr;
template <> struct Tr<int> { static constexpr int v = 42; static constexpr const char* name = "i"; static std::string str() { return name; } typedef std::vector<int> Host; };
// 42 == Tr<int>::v

// Case: static const host definition
struct C { int n; static const std::string name; };
const std::string C::name = "c";
// 42 == C{42}.n

// Case: member assert host
struct C { int n; static_assert(sizeof(std::string) > 1, ""); };
// 42 == C{42}.n

// Case: friend host class
class Host { std::string s; };
struct C { int n; friend class Host; friend struct std::hash<C>; };
// 42 == C{42}.n

// Case: using host base method
struct B { void show() { puts(""); } int n; };
struct D : B { using B::show; };
// 42 == D{{42}}.n

// Case: constexpr host member
struct C { int n; constexpr std::string_view name() const { return "c"; } constexpr int get() const { return n; } };
// 42 == C{*out + 42}.get()

// Case: constexpr operator host
constexpr bool operator==(std::string_view a, int b) { return a.size() == b; }
// 42 == 42

// Case: literal chrono
constexpr std::chrono::seconds operator""_sec(unsigned long long n) { return std::chrono::seconds(n); }
// 42 == 42

// Case: using literal
using std::chrono_literals::operator""ms;
using std::literals::string_literals::operator""s;
// 42 == 42

// Case: using std unqualified
using namespace std;
struct C { int n; static const string name; typedef list<int> L; };
// 42 == C{42}.n

// Case: alias const
using cfloat = const float;
cfloat h = 42.f;
// 42 == h

// Case: decltype const
const int a = 1;
decltype(a) b = 41;
// 42 == a + b

// Case: variable name like an attribute
const int __N__ = 42;
int __count__ = 0;
// 42 == __N__

// Case: struct name like an attribute
struct __pair__ { int n; void show() { puts(""); } };
// 42 == __pair__{42}.n

// Case: function name like a misspelt keyword
void global_(int) { puts(""); }
void _device_() { puts(""); }
int _global = 1;
// 42 == 42

// Case: splice many
con\
st int n = 4\
2;
void ho\
st() { puts("a\
b"); }
// 42 == n

// Case: macro name function
#define NAME twice
constexpr int NAME(int x) { return 2 * x; }
// 42 == twice(21)

// Case: macro name struct
#define VEC Vec3
struct VEC { int n; };
// 42 == Vec3{42}.n

// Case: macro class constructor
#define WRAPPER(n) struct n { int x; n() : x(rand()) {} __device__ n(int x) : x(x) {} virtual void show() { puts(#n); } };
WRAPPER(W)
// 42 == 26 + sizeof(W)

// Case: macro class constexpr
#define BOX(n) struct n { int x; constexpr int get() const { return x; } };
BOX(B)
// 42 == B{*out + 42}.get()

// Case: macro const and host
#define OPTION(n, v) constexpr int n = v; void show_##n() { std::cout << n; }
OPTION(a, 42)
// 42 == a

// Case: macro enum and names
#define ENUM(n, a, b) enum n { a, b }; const char* n##_names[] = {#a, #b}; inline void print(n x) { puts(n##_names[x]); }
ENUM(Mode, Slow, Fast)
// 42 == 41 + Fast

// Case: macro nested both
#define DEV(n) __device__ int n() { return 42; }
#define HOST(n) void show_##n() { puts(#n); }
#define BOTH(n) DEV(n) HOST(n)
BOTH(a)
// 42 == a()

// Case: macro kernel and registrar
#define OP(n) __global__ void n(int*) {} static int reg_##n = puts(#n);
OP(other)
// 42 == 42

// Case: macro kernel and prototype
#define OP(n) __global__ void n(int*) {} void launch_##n(std::string);
OP(other)
// 42 == 42

// Case: macro argument both
#define IN_NS(...) namespace lib { __VA_ARGS__ }
IN_NS(__device__ int a() { return 42; } void h() { puts(""); })
// 42 == lib::a()

// Case: macro constexpr operator
#define OP(o) constexpr V operator o(V a, V b) { return {a.n o b.n}; }
struct V { int n; };
OP(+) OP(-)
// 42 == (V{*out + 50} - V{8}).n

// Case: if space method off
struct S { int n;
#ifdef ON_GPU
__device__
#endif
void p() { std::cout << n; } };
// 42 == S{42}.n

// Case: macro space method off
#ifdef ON_GPU
#define HD __device__
#else
#define HD
#endif
struct S { int n; HD void p() { std::cout << n; } };
// 42 == S{42}.n

// Case: if extern c
#ifdef CXX
namespace api {
#else
extern "C" {
void h() { puts(""); }
#endif
const int n = 42;
}
// 42 == n

// Case: if class head
#ifdef WIDE
struct alignas(16) S {
#else
struct S {
void h() { puts(""); }
#endif
int n; };
// 42 == S{42}.n

// Case: if false
#if false
it's { not code
#endif
// 42 == 42

// Case: prototype that returns const
struct P { int n; };
const P load(P);
__device__ int a() { int s = 0; { int load = 42; s = load; } return s; }
// 42 == a()

// Case: struct with a static variable
struct P { int n; } thread_local current;
static struct Q { int n; } each[4] = {};
// 42 == P{40}.n + Q{2}.n

// Case: anonymous struct host variable
struct { int verbose; } options;
__device__ int a(int options) { return options; }
// 42 == a(42)

// Case: enum variable
enum Color { red = 42 } current = red;
// 42 == red

// Case: host const from host function
int cores() { return 4; }
const int n = cores();
const int m = n * 2;
__device__ int a() { int s = 0; for (int m = 0; m < 42; ++m) ++s; return s; }
// 42 == a()

// Case: host const object
struct Timer { Timer() { puts(""); } };
const Timer t;
__device__ int a() { int s = 0; for (int t = 0; t < 42; ++t) ++s; return s; }
// 42 == a()

// Case: namespace alias host
namespace fs = std::filesystem;
namespace ch = std::chrono;
struct C { int n; using Path = fs::path; };
__device__ int a() { int s = 0; for (int ch = 0; ch < 42; ++ch) ++s; return s; }
// 42 == a() + C{0}.n

// Case: defaulted outside
struct S { int n; S(); };
inline S::S() = default;
// 42 == 38 + sizeof(S)

// Case: nested host definition outside
struct C { int n; struct Impl; };
struct C::Impl { std::string s; };
// 42 == C{42}.n

// Case: host holder with device method
struct Buf { std::vector<int> v; };
struct Pool { Buf b; __host__ __device__ static int pad(int x) { return x; } };
// 42 == 42

// Case: type named only as a trailing return type
struct V { int n; };
__device__ auto a() -> V { return {42}; }
// 42 == a().n

// Case: macro for an operator
#define plus +
const int n = 40;
__device__ int a(int x) { return x plus n; }
// 42 == a(2)

// Case: local then global
const int n = 40;
__device__ int a() { int s = 0; for (int n = 0; n < 2; ++n) s++; return s + n; }
// 42 == a()

// Case: if init then global
const int n = 40;
__device__ int a() { int s = 0; if (int n = 2) s = n; return s + n; }
// 42 == a()

// Case: lambda parameter then global
const int n = 40;
__device__ int a() { auto f = [](int n) { return n; }; return f(2) + n; }
// 42 == a()

// Case: function pointer parameter then global
const int n = 42;
__device__ int a(int (*f)(int n)) { return n; }
// 42 == a(nullptr)

// Case: local in if
const int n = 42;
__device__ int a() {
#ifdef LOCAL
int n = 1;
#endif
return n; }
// 42 == a()

// Case: class keyword in a template argument
struct Tag { static const int v = 42; };
template <class T> __device__ int b() { return T::v; }
__device__ int a() { return b<class Tag>(); }
// 42 == a()

// Case: operator spelt as a word
const int n = 42;
__device__ int a(int z) { return z bitor n; }
// 42 == a(0)

// Case: own vector
using namespace std;
namespace my { template <class T> struct vector { T x; }; struct Box { vector<int> v; }; }
// 42 == my::Box{{42}}.v.x

// Case: own type in namespace std
namespace std { template <class A> struct my_ptr { A a; }; }
struct Box { std::my_ptr<int> p; };
// 42 == Box{{42}}.p.a

// Case: field in if
struct P { int n;
#ifdef DEBUG_NAMES
std::string name;
#endif
};
// 42 == P{42}.n

// Case: alias in if
#ifdef USE_COMPLEX
using Real = std::complex<float>;
#else
using Real = int;
#endif
struct P { Real n; };
// 42 == P{42}.n

// Case: is same specialization
template <class T, class = void> struct W { static const int v = 0; };
template <class T> struct W<T, std::enable_if_t<!std::is_same<T, int>::value>> { static const int v = 42; };
// 42 == W<float>::v

// Case: pointer to host struct
struct Logger { std::ofstream* out; std::string name; };
struct Params { int n; Logger* log; };
// 42 == Params{42}.n

// Case: macro fields and globals
#define VARS const int a = 40; int b = 2;
struct S { VARS };
// 42 == S().a + S().b

// Case: macro two classes
#define W(n, v) struct n { int x; n() : x(rand()) {} explicit __device__ n(int) : x(v) {} void show() { puts(#n); } };
W(A, 40) W(B, 2)
// 42 == A(0).x + B(0).x

// Case: macro multiline class
#define W(n) \
  struct n { \
    int x; \
    n() \
      : x(rand()) {} \
    /* a comment */ virtual \
    void show() { puts(#n); } \
    __device__ n(int x) : x(x) {} \
  }
W(A);
// 42 == 26 + sizeof(A)

// Case: macro semicolon inside
#define H(n) void n() { puts(""); };
H(x)
H(y);
struct S { int n; H(z) ; };
// 42 == S{42}.n

// Case: if arch and
#if defined(__CUDA_ARCH__) && !(__CUDA_ARCH__ < 600) || 0
__device__ int a() { return 42; }
#elif !defined __CUDA_ARCH__
int a() { return puts(""); }
#endif
// 42 == a()

// Case: if three heads
#if MODE == 1
void h(int x) {
#elif MODE == 2
void h(long x) {
#else
void h(char x) { puts("");
#endif
}
// 42 == 42

// Case: if params
__device__ int a(int x
#ifdef TWO
, int y) {
#else
) {
#endif
return x; }
void h(int x
#ifdef TWO
, int y)
#else
)
#endif
{ puts(""); }
// 42 == a(42)

// Case: using a library's name
#include <cooperative_groups.h>
namespace cg = cooperative_groups;
using cg::thread_block;
void thread_block_info() {}
// 42 == 41 + thread_block(cg::this_thread_block()).size()

// Case: defaulted marked outside
struct S { int n = 42; __device__ S(); };
__device__ S::S() = default;
// 42 == S().n

// Case: digraphs for both kinds of brackets
const int t<:2:> = <% 1, 2 %>;
struct S <% int n; void p() <% puts(""); %> %>;
template <class T> struct W { T n; };
// 42 == 40 + W<::S>{{2}}.n.n

// Case: device variable and its host function from one macro
#define PARAM(n) __constant__ int n = 42; void show_##n() { puts(#n); }
PARAM(c)
// 42 == c

// Case: macro named like a host type
using namespace std;
#define complex int2
struct P { complex z; };
// 42 == P{{42, 0}}.z.x

// Case: template parameters named like host types
using namespace std;
struct Ints { using type = int; };
template <class list, int thread> struct Lane {
    using type = typename list::type;
    static constexpr bool first = thread < 32;
};
// 42 == Lane<Ints, 3>::type(41) + Lane<Ints, 3>::first

// Case: the size of a dim3
const int size = sizeof(dim3);
// 42 == 30 + size

// Case: a trait that finds a host method
template <class, class = void> struct has_size : std::false_type {};
template <class T>
struct has_size<T, std::void_t<decltype(std::declval<T>().size(1))>> : std::true_type {};
using Count = long;
struct Sized { Count size(int unit) const { return puts("") * unit; } };
struct Virtual { virtual int size(int) = 0; };
struct Other { int size(int, int) { return puts(""); } int size(std::string); };
// 42 == 40 * has_size<Sized>::value + 2 * has_size<Virtual&>::value + has_size<Other>::value

// Case: an overload that is chosen by a host function
struct Shown { int n; };
struct Hidden { int n; };
void show(const Shown& each) { printf("%d", each.n); }
template <class T> __device__ auto pick(T each, int) -> decltype(show(each), 0) { return 40; }
template <class T> __device__ int pick(T, long) { return 2; }
// 42 == pick(Shown{}, 0) + pick(Hidden{}, 0)

// Case: a parameter with a host function's name in a return type
struct Two { int a, b; };
std::vector<Two> reduce(const std::vector<Two>& all) { return all; }
struct Add { __device__ int operator()(Two v) { return v.a + v.b; } };
template <class F> __device__ auto apply(F reduce, Two v) -> decltype(reduce(v)) { return reduce(v); }
// 42 == apply(Add{}, Two{40, 2})
