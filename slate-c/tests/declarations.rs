//! Generates the declarations in the C header and the Fortran module from the module `exports`. If either file is out
//! of date, the test rewrites it and fails.

const FOLDER: &str = env!("CARGO_MANIFEST_DIR");

/// Each parameter type's Rust alias, and its declarations in C and Fortran. The parameter's name replaces `@`. An empty
/// Fortran declaration means that functions with this type are written by hand in the module.
const TYPES: &[(&str, &str, &str)] = &[
    ("Int", "int @", "integer(c_int), value :: @"),
    ("Letter", "char @", "character, intent(in) :: @"),
    ("Factor", "double _Complex @", "complex(c_double_complex), value :: @"),
    ("Handle", "const slate_context *@", "type(c_ptr), value :: @"),
    ("NewHandle", "slate_context **@", "type(c_ptr), intent(out) :: @"),
    ("OldHandle", "slate_context *@", "type(c_ptr), value :: @"),
    ("Matrix", "const slate_matrix *@", "type(slate_matrix) :: @"),
    ("OptionalMatrix", "const slate_matrix *@", "type(slate_matrix), optional :: @"),
    ("OptionalRange", "const slate_range *@", "type(slate_range), intent(in), optional :: @"),
    ("OptionalCount", "int *@", "integer(c_int), intent(out), optional :: @"),
    ("Ints", "const int *@", "integer(c_int), intent(in) :: @(*)"),
    ("NewInts", "int *@", "integer(c_int), intent(inout) :: @(*)"),
    ("OptionalNewInts", "int *@", "integer(c_int), intent(inout), optional :: @(*)"),
    ("NewDoubles", "double *@", "real(c_double), intent(inout) :: @(*)"),
    ("Real", "double @", "real(c_double), value :: @"),
    ("NewReal", "double *@", "real(c_double), intent(out) :: @"),
    ("Factors", "const double _Complex *@", "complex(c_double_complex), intent(in) :: @(*)"),
    ("NewFactors", "double _Complex *@", "complex(c_double_complex), intent(inout) :: @(*)"),
    ("NewFactor", "double _Complex *@", "complex(c_double_complex), intent(out) :: @"),
    ("GivenSettings", "const slate_options *@", "type(slate_options), intent(in) :: @"),
    ("Function", "double _Complex (*@)(double, void *)", "type(c_funptr), value :: @"),
    ("Opaque", "void *@", "type(c_ptr), value :: @"),
    ("FileName", "const char *@", "character(*), intent(in) :: @"),
    ("Singles", "float *@", ""),
    ("Doubles", "double *@", ""),
    ("SingleComplexes", "float _Complex *@", ""),
    ("DoubleComplexes", "double _Complex *@", ""),
];

/// Each result type's Rust alias, and its declarations in C and Fortran.
const RESULTS: &[(&str, &str, &str)] = &[
    ("", "void @", ""),
    ("Status", "int @", "integer(c_int) :: @"),
    ("Int", "int @", "integer(c_int) :: @"),
    ("Descriptor", "slate_matrix @", "type(slate_matrix) :: @"),
    ("Text", "const char *@", ""),
];

struct Function<'a> {
    comment: String,
    name: &'a str,
    /// The name and type alias of each parameter.
    parameters: Vec<(&'a str, &'a str)>,
    result: &'a str,
}

fn functions(source: &str) -> Vec<Function<'_>> {
    let parts = Vec::from_iter(source.split("#[unsafe(no_mangle)]\nextern \"C\" fn "));
    let functions = parts.windows(2).map(|pair| {
        let (name, rest) = pair[1].split_once('(').unwrap();
        let (parameters, rest) = rest.split_once(')').unwrap();
        Function {
            comment: pair[0].rsplit("\n\n").next().unwrap().replace("///", ""),
            name,
            parameters: parameters.split(',').filter_map(|parameter| parameter.trim().split_once(": ")).collect(),
            result: rest.split('{').next().unwrap().trim_matches([' ', '-', '>']),
        }
    });
    functions.collect()
}

/// Returns the declarations of `name` in C and in Fortran.
fn declare(table: &[(&str, &str, &str)], name: &str, alias: &str) -> [String; 2] {
    let &(_, c, fortran) = table.iter().find(|(known, ..)| *known == alias).expect(alias);
    [c, fortran].map(|pattern| pattern.replace('@', name))
}

/// Joins `items` with spaces, in lines of at most 120 columns. The first line starts with `first`, and the other lines
/// with `others`.
fn filled<'a>(items: impl Iterator<Item = &'a str>, first: &str, others: &str) -> String {
    let mut text = first.to_owned();
    for item in items {
        let is_full = text.lines().last().map_or(0, str::len) + item.len() > 116;
        text += &if is_full { format!("\n{others} {item}") } else { format!(" {item}") };
    }
    text
}

fn in_c(Function { comment, name, parameters, result }: &Function<'_>) -> String {
    let list =
        Vec::from_iter(parameters.iter().map(|(name, alias)| declare(TYPES, name, alias)[0].clone())).join(",\n");
    let declaration =
        format!("{}({});", declare(RESULTS, name, result)[0], if list.is_empty() { "void" } else { &list });
    format!(
        "\n{} */\n{}\n",
        filled(comment.split_whitespace(), "/*", " *"),
        filled(declaration.lines(), "", "   ").trim_start()
    )
}

/// Returns a module procedure that wraps the interface to the C function. The wrapper passes each option letter as its
/// character code, because gfortran 12 cannot pass a character by value.
fn in_fortran(Function { comment, name, parameters, result }: &Function<'_>) -> String {
    if *result == "Text" || name.starts_with("slate_wrap") {
        return String::new();
    }
    let own = name.strip_suffix("_f").unwrap_or(name);
    let kind = if result.is_empty() { "subroutine" } else { "function" };
    let list = |item: fn(&str, &str) -> String| {
        Vec::from_iter(parameters.iter().map(|&(name, alias)| item(name, alias))).join(", ")
    };
    let names = list(|name, _| name.into());
    let passed = list(|name, alias| match alias {
        "Letter" => format!("code({name})"),
        "FileName" => format!("trim({name})//c_null_char"),
        _ => name.into(),
    });
    let declarations = |function: &str, indent: &str| {
        let lines = parameters
            .iter()
            .map(|(name, alias)| declare(TYPES, name, alias))
            .chain([declare(RESULTS, function, result)]);
        String::from_iter(lines.filter(|[_, line]| !line.is_empty()).map(|[_, line]| format!("{indent}{line}\n")))
    };
    let outer = declarations(own, "        ");
    let inner = declarations(&format!("c_{name}"), "                ")
        .replace("character(*), intent(in) :: name", "character(kind=c_char), intent(in) :: name(*)")
        .replace("character, intent(in)", "integer(c_signed_char), value");
    let call = if result.is_empty() { "call".to_owned() } else { format!("{own} =") };
    let comment = filled(comment.split_whitespace(), "    !", "    !");
    let text = format!(
        "
{comment}
    {kind} {own}({names})
{outer}        interface
            {kind} c_{name}({names}) bind(c, name='{name}')
                import
{inner}            end {kind} c_{name}
        end interface
        {call} c_{name}({passed})
    end {kind} {own}
"
    );
    // A line of Fortran has at most 132 characters.
    String::from_iter(text.split_inclusive('\n').map(|line| match line.split_once(" bind(c") {
        Some((start, rest)) if line.len() > 120 => format!("{start} &\n                bind(c{rest}"),
        _ => line.into(),
    }))
}

#[test]
fn the_header_and_the_module_declare_every_export() {
    let sources = ["exports", "exports/spectral", "exports/algebra", "exports/files"]
        .map(|name| std::fs::read_to_string(format!("{FOLDER}/src/{name}.rs")).unwrap());
    let functions = Vec::from_iter(sources.iter().flat_map(|source| functions(source)));
    let update = |file: &str, declaration: fn(&Function<'_>) -> String| {
        let path = format!("{FOLDER}/include/{file}");
        let old = std::fs::read_to_string(&path).unwrap();
        let start = old.find("Generated from here on.").unwrap();
        let start = start + old[start..].find('\n').unwrap();
        let end = old[..old.find("Generated up to here.").unwrap()].rfind('\n').unwrap();
        let new = format!("{}\n{}{}", &old[..start], String::from_iter(functions.iter().map(declaration)), &old[end..]);
        let is_current = new == old;
        if !is_current {
            std::fs::write(&path, new).unwrap();
        }
        is_current
    };
    assert!(
        [update("slate.h", in_c), update("slate.f90", in_fortran)] == [true; 2],
        "include/ was stale, and has been written anew"
    );
}
